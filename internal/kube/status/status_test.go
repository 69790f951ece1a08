package status

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kstar-run/kstar/internal/testkit"
)

func podOf(t *testing.T, text string) *corev1.Pod {
	pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "n1", Containers: []corev1.Container{{Name: "app", Image: "web:1"}}}}
	testkit.Must(t, yaml.UnmarshalStrict([]byte("{"+text+"}"), pod))
	return pod
}

func app(status string) string {
	return "status: {phase: Running, containerStatuses: [{name: app, " + status + "}]}"
}

const deleted = "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}, "

// The rest of the table is compared with a real server's. These rules depend on its version.
func TestWordingFollowsTheClustersVersion(t *testing.T) {
	mixed := `status: {phase: Failed, containerStatuses: [
		{name: a, state: {terminated: {exitCode: 0, reason: Completed}}}, {name: b, state: {terminated: {exitCode: 1, reason: Error}}}]}`
	for _, test := range []struct {
		pod   string
		minor uint
		want  string
	}{
		{deleted + "status: {phase: Succeeded}", 30, "Terminating"},
		{deleted + "status: {phase: Succeeded}", 31, "Succeeded"},
		{mixed, 34, "Completed"},
		{mixed, 35, "Error"},
	} {
		if got := RowOf(podOf(t, test.pod), test.minor).Status; got != test.want {
			t.Errorf("on 1.%d, got %s for %s, want %s", test.minor, got, test.pod, test.want)
		}
	}
}

func TestProblemNamesTheCause(t *testing.T) {
	for pod, want := range map[string]string{
		app("restartCount: 4, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: " +
			"137, reason: OOMKilled}}"): "container app keeps ending (restarts: 4): its last run was killed for lack of memory",
		app("state: {waiting: {reason: ImagePullBackOff, message: \"no such\\n\\e[1mtag.\"}}"):      "container app cannot get its image web:1 (ImagePullBackOff): no such tag",
		app("state: {waiting: {reason: CreateContainerConfigError, message: secret db not found}}"): "container app cannot start (CreateContainerConfigError): secret db not found",
		app("state: {waiting: {reason: ContainerCreating}}"):                                        "container app has not been started on node n1 yet",
		app("state: {running: {}}, started: false"):                                                 "container app is running, but has not passed its startup probe",
		app("state: {running: {}}, started: true"):                                                  "container app is running, but is not passing its readiness probe",
		"spec: {readinessGates: [{conditionType: lb}]}, " +
			app("state: {running: {}}, ready: true"): "the containers are ready, but the readiness gate lb is not met",
		deleted + app("state: {running: {}}, ready: true"):                                                                          "the pod is being deleted, with a grace period until 2026-01-01T00:00:00Z",
		`spec: {volumes: [{secret: {secretName: db}}]}, status: {conditions: [{type: PodReadyToStartContainers, status: 'False'}]}`: "node n1 has not set up the pod's volumes (from Secret db)",
		"spec: {containers: [{name: app, readinessProbe: {httpGet: {path: '/ok?key=x', port: 80}}}]}, " +
			app("state: {running: {}}"): "container app is running, but is not passing its readiness probe (GET /ok on port 80)",
		`spec: {restartPolicy: Never, containers: [{name: app}, {name: proxy}]}, status: {phase: Running, containerStatuses: [
			{name: app, state: {terminated: {exitCode: 0}}}, {name: proxy, ready: true, state: {running: {}}}]}`: "container app exited with code 0, and the pod does not finish while these containers run: proxy",
		deleted + "status: {phase: Failed}":                              "the pod is being deleted, and has stopped",
		"status: {phase: Failed, reason: Evicted, message: low on disk}": "the pod has failed (Evicted): low on disk",
		"spec: {nodeName: '', schedulingGates: [{name: quota}]}": "the pod is not scheduled until these " +
			"gates are removed: quota",
		"spec: {nodeName: ''}, status: {conditions: [{type: PodScheduled, status: 'False', message: " +
			"Insufficient cpu}]}": "the pod cannot be scheduled: Insufficient cpu",
		`spec: {initContainers: [{name: migrate}]}, status: {initContainerStatuses: [{name: migrate, state: {terminated: {exitCode: 2}}}],
			containerStatuses: [{name: app, state: {waiting: {reason: PodInitializing}}}]}`: "init container migrate exited with code 2; see its log",
		`spec: {initContainers: [{name: proxy, restartPolicy: Always}]}, status: {phase: Failed,
			initContainerStatuses: [{name: proxy, state: {terminated: {exitCode: 137}}}],
			containerStatuses: [{name: app, state: {terminated: {exitCode: 3}}}]}`: "container app exited with code 3",
	} {
		if got := Problem(podOf(t, pod)); !strings.HasPrefix(got, want) {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestTheRestartPolicyOfAContainerCountsBeforeThatOfItsPod(t *testing.T) {
	const on42 = `restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [42]}}]`
	for _, test := range []struct {
		pod, container   string
		code             int
		restarts, always bool
	}{
		{"Always", "", 0, true, true},
		{"Always", "restartPolicy: Never", 1, false, false},
		{"Always", "restartPolicy: OnFailure", 0, false, false},
		{"Never", "restartPolicy: OnFailure", 1, true, false},
		{"Never", "restartPolicy: Always", 0, true, true},
		{"Never", "restartPolicy: Never, " + on42, 42, true, false},
		{"Never", "restartPolicy: Never, " + on42, 1, false, false},
	} {
		pod := podOf(t, fmt.Sprintf(`spec: {restartPolicy: %s, containers: [{name: main, %s}]}`, test.pod, test.container))
		restarts := MayRestart(pod, Container{Summary: Summary{Name: "main", Kind: App, ExitCode: test.code}})
		if always := AlwaysRestarts(pod); restarts != test.restarts || always != test.always {
			t.Errorf("%+v: got %t and %t", test, restarts, always)
		}
	}
}
