package status

import (
	"strings"
	"testing"
	"time"
)

func TestNoCommandIsQuoted(t *testing.T) {
	for message, want := range map[string]string{
		`Readiness probe failed: command timed out: "sh -c ping -a \"hunter2\"" timed out after 1s`: "Readiness probe failed: command timed out after 1s",
		`Liveness probe failed: command "ping -a hunter2" timed out`:                                "Liveness probe failed: command timed out",
		`Liveness probe failed: unknown command "check" for "app"`:                                  `Liveness probe failed: unknown command "check" for "app"`,
		`Liveness probe failed: Get "http://10.0.0.1/up?key=hunter2": refused`:                      `Liveness probe failed: Get "http://10.0.0.1/up": refused`,
		`Exec lifecycle hook ([sh -c a=$(b) 'c'
			hunter2]) for Container "app" in Pod "p" failed - error: command 'sh -c a=$(b) 'c'
			hunter2' exited with 3: oops`: `Exec lifecycle hook for Container "app" in Pod "p" failed - error: command exited with 3: oops`,
		`HTTP lifecycle hook (/go?key=hunter2) for Container "app"`:                      `HTTP lifecycle hook for Container "app"`,
		`exec: "ping -a hunter2": executable file not found`:                             "exec: (a whole command line): executable file not found",
		`exec: "KEY=hunter2": executable file not found`:                                 "exec: (a whole command line): executable file not found",
		`exec: "/bin/ping hunter2": stat /bin/ping hunter2: no such file or directory`:   "exec: (a whole command line): no such file or directory",
		"executable file `ping hunter2` not found":                                       "executable file (a whole command line) not found",
		`exec: "/bin/ping": stat /bin/ping: no such file or directory`:                   `exec: "/bin/ping": stat /bin/ping: no such file or directory`,
		`Readiness probe failed: command timed out: "ping hunter2 and more that was cut`: "Readiness probe failed: command",
		`Exec lifecycle hook ([ping hunter2 and more that was cut`:                       "Exec lifecycle hook",
	} {
		if got := Redact(message); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestEvidenceGivesTheCurrentCause(t *testing.T) {
	const (
		creating = `status: {conditions: [{type: PodReadyToStartContainers, status: 'False'}],
			containerStatuses: [{name: app, state: {waiting: {reason: ContainerCreating}}}]}`
		hook      = "spec: {containers: [{name: app, lifecycle: {postStart: {sleep: {seconds: 9}}}}]}, "
		oneClaim  = "spec: {nodeName: '', volumes: [{persistentVolumeClaim: {claimName: a}}]}, "
		twoClaims = "metadata: {name: p}, spec: {nodeName: '', volumes: [{persistentVolumeClaim: {claimName: a}}, " +
			"{name: v, ephemeral: {}}]}, "
		unbound = "status: {conditions: [{type: PodScheduled, status: 'False', " +
			"message: pod has unbound immediate PersistentVolumeClaims}]}"
	)
	at := func(second int64, reason, message string) Event {
		return Event{Reason: reason, Message: message, FieldPath: "spec.containers{app}", Time: time.Unix(second, 0)}
	}
	events := func(events ...Event) Evidence { return Evidence{Events: events} }
	for _, test := range []struct {
		pod      string
		evidence Evidence
		suffix   string
	}{
		{app("state: {running: {}}"), events(
			at(1, "Unhealthy", "Readiness probe failed: old"),
			at(2, "Unhealthy", combinedPrefix+"Readiness probe failed: new")), "probe: Readiness probe failed: new"},
		{creating, events(at(1, "FailedCreatePodSandBox", combinedPrefix+"no address")), "set up the pod: no address"},
		{creating, events(at(1, "FailedMount", "old"), at(2, "Pulling", "")), "is pulling the image web:1 of container app"},
		{creating, events(at(1, "Pulling", ""), at(2, "FailedMount", "new")), "set up the pod: new"},
		{hook + creating, events(at(1, "Started", ""), at(1, "FailedMount", "old"), at(1, "Pulling", "")), "postStart hook"},
		{hook + creating, events(), "only after the postStart hook; if that lasts, the pod's events say why"},
		{oneClaim + unbound, Evidence{}, "its claim a is not bound, and the claim's events say why"},
		{twoClaims + unbound, Evidence{UnboundClaims: []string{"other", "p-v"}}, "its claim p-v is not bound, and the claim's events say why"},
		{twoClaims + unbound, Evidence{}, "its claims are a, p-v"},
		{oneClaim + "status: {}", Evidence{UnboundClaims: []string{"a"}}, "yet; its claim a is not bound, and the claim's events say why"},
		{oneClaim + "status: {conditions: [{type: PodScheduled, status: 'False', message: Insufficient cpu}]}",
			Evidence{UnboundClaims: []string{"a"}}, "Insufficient cpu"},
	} {
		if got, _ := Diagnose(podOf(t, test.pod), test.evidence); !strings.HasSuffix(got, test.suffix) {
			t.Errorf("got  %s\nwant ...%s", got, test.suffix)
		}
	}
}

func TestAPodThatHasStoppedNamesItsFinalizers(t *testing.T) {
	const held = "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z', finalizers: [example.org/hold]}, "
	const want = "the pod is being deleted, and has stopped, and stays until these finalizers are removed: example.org/hold"
	for _, phase := range []string{"Failed", "Succeeded"} {
		if got := Problem(podOf(t, held+"status: {phase: "+phase+"}")); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
