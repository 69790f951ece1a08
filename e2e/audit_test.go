package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// A disk takes so many lines.
type disk struct {
	bytes.Buffer
	room int
}

func (d *disk) Write(p []byte) (int, error) {
	if d.room--; d.room < 0 {
		return 0, errors.New("no space left")
	}
	return d.Buffer.Write(p)
}

type auditLine struct {
	Version                             int
	ID, Stage, Action, Context, Outcome string
	Script                              struct{ Line int }
	Target                              struct{ Name, UID string }
	Command                             []string
	ExitCode                            *int
}

func (d *disk) lines(t *testing.T) (lines []auditLine) {
	for decoder := json.NewDecoder(d); decoder.More(); {
		lines = append(lines, auditLine{})
		testkit.Must(t, decoder.Decode(&lines[len(lines)-1]))
	}
	return lines
}

func TestEveryChangeIsAuditedOrDoesNotHappen(t *testing.T) {
	t.Parallel()
	eachBuiltin(t, func(t *testing.T, code string, r reach) {
		if r != changes {
			return
		}
		t.Parallel()
		log := &disk{room: 99}
		g := newGuarded(t, core.Options{Audit: core.NewAudit(log), ContextName: "prod"})
		g.Create("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 0, selector: {matchLabels: " +
			"{a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}")
		testkit.Must(t, g.run(t, code))
		lines := log.lines(t)
		before, after := lines[0], lines[1]
		if got := fmt.Sprint(before.Version, before.Stage, before.Context, before.Script.Line, after.Stage,
			after.Outcome); got != "1beforeprod2afterok" ||
			before.ID != after.ID || after.Target.UID == "" || before.Target.UID == "" && before.Target.Name != "a" ||
			!strings.Contains(strings.Replace(code, "stream", "exec", 1), before.Action) {
			t.Errorf("got %+v", lines)
		}

		g = newGuarded(t, core.Options{Audit: core.NewAudit(&disk{})})
		err := g.run(t, strings.Replace(code, `, manifest("Secret")`, "", 1))
		if sent := g.sent(); fault.KindOf(err) != core.KindDenied || slices.ContainsFunc(sent, func(r string) bool {
			return !strings.HasPrefix(r, "GET") && !strings.HasSuffix(r, "/selfsubjectaccessreviews")
		}) {
			t.Errorf("with a full disk: got %v after %q", err, sent)
		}
	})
}

func TestEveryChangeThatIsDeniedIsAudited(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	for _, rails := range []core.Options{{ReadOnly: true}, {AllowedNamespaces: []string{"default"}}} {
		eachBuiltin(t, func(t *testing.T, code string, r reach) {
			if r != changes {
				return
			}
			log := &disk{room: 99}
			rails.Audit = core.NewAudit(log)
			wantError(t, guard(t, c, rails).run(t, strings.Replace(code, `, manifest("Secret")`, "", 1)), core.KindDenied, "")
			lines := log.lines(t)
			if len(lines) != 2 || lines[0].ID != lines[1].ID || lines[1].Outcome != core.KindDenied ||
				lines[1].Script.Line != 2 || !strings.Contains(code, lines[1].Target.Name) || lines[1].Target.Name == "" {
				t.Errorf("got %+v", lines)
			}
		})
	}
}

func TestTheEventsOfAListOfPodsTakeOneRequest(t *testing.T) {
	t.Parallel()
	g := newGuarded(t, core.Options{})
	countEvents := func(code string) int {
		testkit.Must(t, g.run(t, code))
		return len(slices.DeleteFunc(g.sent(), func(r string) bool { return !strings.HasSuffix(r, "/events") }))
	}
	wantEqual(t, countEvents("pod.list()"), 0)
	for i := range 5 {
		g.Create(`{apiVersion: v1, kind: Pod, metadata: {name: p%d, labels: {a: b}}, spec: {schedulerName: nobody, containers: [{name: a, image: a}]}}`, i)
		g.Patch("v1/Pod", fmt.Sprint("p", i),
			`{status: {containerStatuses: [{name: a, image: a, imageID: "", ready: false, restartCount: 0, state: {running: {}}}]}}`, "status")
	}
	wantEqual(t, countEvents("pod.list()"), 1)
	g.Create("{apiVersion: v1, kind: Service, metadata: {name: all}, spec: {selector: {a: b}, ports: [{port: 80}]}}")
	wantEqual(t, countEvents(`load("@std/triage.star", "explain"); explain("svc/all")`), 3) // one is for the Service
}

func TestAnOutcomeThatCannotBeLoggedIsReturnedAndStopsTheNext(t *testing.T) {
	t.Parallel()
	audit := core.NewAudit(&disk{room: 1})
	g := newGuarded(t, core.Options{Audit: audit})
	err := g.run(t, "pod.exec('bb', 'true')\npod.exec('bb', 'true')")
	if fault.KindOf(err) != core.KindDenied || !strings.HasPrefix(err.Error(), "test.star:3:") || audit.Err() == nil {
		t.Errorf("got %v and %v", err, audit.Err())
	}
}

func TestTheAuditLogHasOutcomesAndNoSecret(t *testing.T) {
	t.Parallel()
	log := &disk{room: 99}
	g := newGuarded(t, core.Options{Audit: core.NewAudit(log)})
	g.Create(`{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: "hunter'2\n"}}`)
	testkit.Must(t, g.run(t, `s = k8s.secret("db", "password")
catch(pod.exec, "bb", "cat >&2; exit 3", stdin = s, env = {"P": s})
pod.exec("bb", ["echo", "-p" + s.reveal().strip(), base64.encode(s.reveal())])
pod.exec("bb", "echo " + text.quote(s.reveal()))
catch(k8s.patch, "secret", "db", {"data": {"password": "hunter"}})
changes = k8s.watch("secret", initial = False)
cluster.patch("v1/Secret", "db", {"data": {"next": base64.encode('hunter"3')}})
for event in changes:
    pod.exec("bb", ["echo", json.encode(str(base64.decode(event.object.data["next"])))])
    break`))
	if strings.Contains(log.String(), "hunter") || strings.Contains(log.String(), "aHVudGVy") {
		t.Errorf("got %s", log)
	}
	lines := log.lines(t)
	if got := fmt.Sprint(lines[1].Outcome, *lines[1].ExitCode,
		lines[2].Command); got != "exit3 [echo -p<secret> <secret>]" {
		t.Errorf("got %s", got)
	}
}

func TestTheAuditLogSaysWhenAnOutcomeIsLost(t *testing.T) {
	t.Parallel()
	c, log := newCluster(t), &disk{room: 99}
	c.StartShellPod("bb")
	network := testkit.NewNetwork(t, c.Config)
	client, err := core.New(network.Config, core.Options{Namespace: c.Namespace, Audit: core.NewAudit(log)})
	testkit.Must(t, err)
	defer client.Close()
	_, err = client.Exec(bounded.Context(t), bb, core.ExecOptions{
		Script: "echo started; sleep 600", EchoStdout: testkit.OnOutput(func() { network.Strike(testkit.Close) }),
	})
	if after := log.lines(t)[1]; fault.KindOf(err) != core.KindLost || after.Outcome != core.KindLost ||
		after.ExitCode != nil {
		t.Errorf("got %v and %s", err, log)
	}
}

func TestEachCommandOfASessionPassesTheGuardRails(t *testing.T) {
	t.Parallel()
	log := &disk{room: 99}
	g := newGuarded(t, core.Options{ReadOnly: true, Audit: core.NewAudit(log)})
	err := g.run(t, "s = pod.session('bb')\npod.exec(s, ['true'], read_only = True)\npod.exec(s, ['false'])")
	lines := log.lines(t)
	last, denied := lines[len(lines)-3], lines[len(lines)-1]
	if got := fmt.Sprint(len(lines), lines[0].Action, last.Command, last.Script.Line, last.Outcome,
		denied.Command, denied.Outcome); got != "6session[true] 3ok[false]denied" || last.Target.UID == "" || fault.KindOf(err) != core.KindDenied {
		t.Errorf("got %s and %v", got, err)
	}
}

func TestARunThatIsOnlyJoinedIsNotTheReadOnlyScriptsToKill(t *testing.T) {
	t.Parallel()
	log := &disk{room: 99}
	g := newGuarded(t, core.Options{ReadOnly: true, Audit: core.NewAudit(log)})
	_, err := connect(t, g.Cluster, g.Config).Start(bounded.Context(t), core.Target{Name: "bb"},
		core.StartOptions{ID: "a", Script: "sleep 600"})
	testkit.Must(t, err)
	err = g.run(t, `pod.start("bb", "sleep 600", id = "a", read_only = True).kill()`)
	if fault.KindOf(err) != core.KindDenied || !strings.Contains(log.String(), `"joined":true`) {
		t.Errorf("got %v and %s", err, log)
	}
}
