package builtins_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/tools/reference"
	"github.com/kstar-run/kstar/runtime"
)

type reach int

const (
	nothing reach = iota // it reaches no cluster's objects, and changes nothing but local files
	reads
	changes
	outside // it may change what is in no cluster
)

// samples has arguments for every builtin that could reach outside a script.
var samples = map[string]struct {
	reach
	args string
}{
	"pod.exec": {changes, `"bb", ["true"]`}, "pod.debug": {changes, `"bb", ["true"]`},
	"pod.start":         {changes, `"bb", "true", id = "a"`},
	"pod.debug_session": {changes, `"bb"`}, "pod.evict": {changes, `"bb"`}, "pod.forward": {changes, `"bb", 80`},
	"pod.write": {changes, `"bb", "/a", ""`}, "pod.upload": {changes, `"bb", "testdata", "/a"`},
	"pod.read": {reads, `"bb", "/etc/hostname"`}, "pod.download": {reads, `"bb", "/etc/hostname", cluster.folder + "/a"`},
	"pod.watch": {reads, `"app"`}, "pod.status": {reads, `"bb"`}, "pod.list": {reads, `"app"`},
	"pod.join":    {reads, `"bb", "absent"`},
	"pod.session": {reads, `"bb"`}, "pod.logs": {reads, `"bb"`}, "pod.follow": {reads, `"bb"`},
	"pod.wait":   {reads, `"bb"`},
	"k8s.apply":  {changes, `manifest("ConfigMap")`},
	"k8s.create": {changes, `[manifest("ConfigMap"), manifest("Secret")]`},
	"k8s.patch":  {changes, `"pod", "bb", {}`}, "k8s.scale": {changes, `"deploy", "web", 0`},
	"k8s.delete": {changes, `"pod/bb"`},
	"k8s.get":    {reads, `"cm/absent"`}, "k8s.list": {reads, `"cm"`}, "k8s.watch": {reads, `"cm"`},
	"k8s.wait":   {reads, `"pod", "bb", "Ready"`},
	"k8s.secret": {reads, `"absent", "key"`}, "k8s.events": {reads, `"pod/bb"`},
	"local.exec": {outside, `["true"]`}, "http.post": {outside, `"http://127.0.0.1:1"`},
	"http.request":  {outside, `"PUT", "http://127.0.0.1:1"`},
	"pod.status_of": {}, "k8s.merge": {}, "k8s.can_i": {}, "k8s.contexts": {}, "k8s.current": {},
	"k8s.dig": {}, "k8s.to_dict": {},
	"http.get": {}, "fs.read": {}, "fs.write": {}, "fs.open": {}, "fs.exists": {}, "fs.glob": {},
}

type guarded struct {
	*testkit.Cluster
	options  builtins.Options
	mu       sync.Mutex
	requests []string // for objects
}

func newGuarded(t *testing.T, options core.Options) *guarded {
	g := &guarded{Cluster: testkit.Simulated(t)}
	g.StartShellPod("bb")
	options.Namespace = g.Namespace
	client, err := core.New(testkit.Gateway(t, g.Config, func(_ http.ResponseWriter, req *http.Request) bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		if !isDiscovery(req.URL.Path) {
			g.requests = append(g.requests, req.Method+" "+req.URL.Path)
		}
		return false
	}), options)
	testkit.Must(t, err)
	t.Cleanup(client.Close)
	g.options = builtins.Options{
		Client: client, LocalFiles: true, LocalCommands: true, HTTP: &http.Client{}, ReadOnly: options.ReadOnly,
	}
	return g
}

func isDiscovery(path string) bool {
	depth := strings.Count(path, "/")
	return strings.HasPrefix(path, "/apis") && depth <= 3 || strings.HasPrefix(path, "/api") && depth <= 2
}

func (g *guarded) run(t *testing.T, code string) error {
	rt := runtime.New(runtime.Options{Modules: append(builtins.Modules(g.options), g.Module())})
	const prelude = `def manifest(kind, **metadata): return {"apiVersion": "v1", "kind": kind, "metadata": dict(metadata, name = "a")}` + "\n"
	program, err := rt.Compile(runtime.Text("test.star", prelude+code))
	testkit.Must(t, err)
	_, err = rt.Run(t.Context(), program, runtime.RunOptions{})
	return err
}

// sent returns the requests since it was last called.
func (g *guarded) sent() (requests []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	requests, g.requests = g.requests, nil
	return requests
}

func (g *guarded) wantDenied(t *testing.T, code string) {
	t.Helper()
	if err, requests := g.run(t, code), g.sent(); fault.KindOf(err) != core.KindDenied || len(requests) > 0 {
		t.Errorf("%s: got %v after %q", code, err, requests)
	}
}

func (g *guarded) wantAllowed(t *testing.T, code string) {
	t.Helper()
	if err := g.run(t, code); err != nil && fault.KindOf(err) != core.KindNotFound {
		t.Errorf("%s: %v", code, err)
	}
	g.sent()
}

// eachBuiltin gives a call of each one that reaches something.
func eachBuiltin(t *testing.T, test func(t *testing.T, code string, r reach)) {
	for _, module := range builtins.Modules(builtins.Options{}) {
		if module.Files != nil { // which can only call the others
			continue
		}
		for _, entry := range reference.Entries(module) {
			sample, known := samples[entry.Name]
			if !known {
				t.Errorf("%s has no sample, so nothing shows that it keeps to the guard rails", entry.Name)
			} else if sample.reach != nothing {
				t.Run(entry.Name, func(t *testing.T) { test(t, entry.Name+"("+sample.args+")", sample.reach) })
			}
		}
	}
}

func TestEveryBuiltinKeepsToReadOnly(t *testing.T) {
	g := newGuarded(t, core.Options{ReadOnly: true})
	eachBuiltin(t, func(t *testing.T, code string, r reach) {
		if r == reads {
			g.wantAllowed(t, code)
		} else {
			g.wantDenied(t, code)
		}
	})
	g.wantDenied(t, `pod.exec("bb", "true", resumable = True)`)
	g.wantAllowed(t, `
pod.exec("bb", ["true"], read_only = True)
pod.exec("bb", "true", read_only = True, resumable = True)
pod.start("bb", "sleep 99", id = "a", read_only = True).kill()
local.exec(["true"], read_only = True)
k8s.apply(manifest("ConfigMap"), dry_run = True)
k8s.can_i("get", "pods")`)
	for _, method := range []string{"kill", "discard"} {
		if err := g.run(t, `pod.join("bb", "a").`+method+"()"); fault.KindOf(err) != core.KindDenied {
			t.Errorf("%s: got %v", method, err)
		}
	}
}

func TestEveryBuiltinKeepsToItsNamespaces(t *testing.T) {
	g := newGuarded(t, core.Options{AllowedNamespaces: []string{"default"}})
	eachBuiltin(t, func(t *testing.T, code string, r reach) {
		if r != outside {
			g.wantDenied(t, code)
		}
	})
	for _, code := range []string{
		`k8s.can_i("get", "pods", namespace = "other")`, `k8s.can_i("get", "pods", namespace = "*")`,
		`pod.list(namespace = "*")`, `k8s.watch("cm", namespace = "*")`, `k8s.patch("node", "node-1", {})`,
		`k8s.delete("ns/default")`,
		`k8s.apply([manifest("ConfigMap", namespace = "default"), manifest("ConfigMap", namespace = "other")])`,
		`k8s.apply([manifest("ConfigMap", namespace = "default"), manifest("Namespace", namespace = "default")])`,
	} {
		g.wantDenied(t, code)
	}
	g.wantAllowed(t, `k8s.list("nodes"); k8s.can_i("get", "pods", namespace = "default"); k8s.apply(manifest("ConfigMap"), namespace = "default")`)
}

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
		t.Parallel()
		if r != changes {
			return
		}
		log := &disk{room: 99}
		g := newGuarded(t, core.Options{Audit: core.NewAudit(log), ContextName: "prod"})
		g.Create("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: " +
			"{a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}")
		testkit.Must(t, g.run(t, code))
		lines := log.lines(t)
		before, after := lines[0], lines[1]
		if got := fmt.Sprint(before.Version, before.Stage, before.Context, before.Script.Line, after.Stage,
			after.Outcome); got != "1beforeprod2afterok" ||
			before.ID != after.ID || after.Target.UID == "" || before.Target.UID == "" && before.Target.Name != "a" ||
			!strings.Contains(code, before.Action) {
			t.Errorf("got %+v", lines)
		}

		g = newGuarded(t, core.Options{Audit: core.NewAudit(&disk{})})
		err := g.run(t, strings.Replace(code, `, manifest("Secret")`, "", 1))
		if sent := g.sent(); fault.KindOf(err) != core.KindDenied || slices.ContainsFunc(sent, func(r string) bool {
			return !strings.HasPrefix(r, "GET")
		}) {
			t.Errorf("with a full disk: got %v after %q", err, sent)
		}
	})
}

func TestAnOutcomeThatCannotBeLoggedIsReturnedAndStopsTheNext(t *testing.T) {
	audit := core.NewAudit(&disk{room: 1})
	g := newGuarded(t, core.Options{Audit: audit})
	err := g.run(t, "pod.exec('bb', 'true')\npod.exec('bb', 'true')")
	if fault.KindOf(err) != core.KindDenied || !strings.HasPrefix(err.Error(), "test.star:3:") || audit.Err() == nil {
		t.Errorf("got %v and %v", err, audit.Err())
	}
}

func TestTheAuditLogHasOutcomesAndNoSecret(t *testing.T) {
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
	c, log := testkit.Simulated(t), &disk{room: 99}
	c.StartShellPod("bb")
	c.Sim.CutExec(sim.Cut{})
	client, err := core.New(c.Config, core.Options{Namespace: c.Namespace, Audit: core.NewAudit(log)})
	testkit.Must(t, err)
	defer client.Close()
	err = run(t.Context(), builtins.Options{Client: client}, `pod.exec("bb", "sleep 600")`, runtime.RunOptions{})
	if after := log.lines(t)[1]; fault.KindOf(err) != core.KindLost || after.Outcome != core.KindLost ||
		after.ExitCode != nil {
		t.Errorf("got %v and %s", err, log)
	}
}

func TestEachCommandOfASessionPassesTheGuardRails(t *testing.T) {
	log := &disk{room: 99}
	g := newGuarded(t, core.Options{ReadOnly: true, Audit: core.NewAudit(log)})
	err := g.run(t, "s = pod.session('bb')\npod.exec(s, ['true'], read_only = True)\npod.exec(s, ['false'])")
	lines := log.lines(t)
	last := lines[len(lines)-1]
	if got := fmt.Sprint(len(lines), lines[0].Action, last.Command, last.Script.Line,
		last.Outcome); got != "4session[true] 3ok" || last.Target.UID == "" || fault.KindOf(err) != core.KindDenied {
		t.Errorf("got %s and %v", got, err)
	}
}

func TestARunThatIsOnlyJoinedIsNotTheReadOnlyScriptsToKill(t *testing.T) {
	log := &disk{room: 99}
	g := newGuarded(t, core.Options{ReadOnly: true, Audit: core.NewAudit(log)})
	_, err := connect(t, g.Cluster, g.Config).Start(t.Context(), core.Target{Name: "bb"},
		core.StartOptions{ID: "a", Script: "sleep 600"})
	testkit.Must(t, err)
	err = g.run(t, `pod.start("bb", "sleep 600", id = "a", read_only = True).kill()`)
	if fault.KindOf(err) != core.KindDenied || !strings.Contains(log.String(), `"joined":true`) {
		t.Errorf("got %v and %s", err, log)
	}
}
