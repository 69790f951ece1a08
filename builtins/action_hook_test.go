//go:build unix

package builtins_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/fstest"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/kstartest"
	"github.com/kstar-run/kstar/runtime"
)

type actionHook = func(context.Context, core.Action, func(context.Context) error) error

// A gated is a simulated cluster with an audit log, on which scripts run under a hook.
type gated struct {
	*testing.T
	cluster *kstartest.Cluster
	client  *core.Client
	audit   bytes.Buffer
	modules []runtime.Module
}

func newGated(t *testing.T, options core.Options) *gated {
	t.Parallel()
	cluster := kstartest.New(kstartest.Options{})
	t.Cleanup(cluster.Close)
	testkit.Must(t, cluster.AddFixture("../testdata/fixtures/web.yaml"))
	testkit.Must(t, cluster.Add(`{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: made-up-7731}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: api}, spec: {replicas: 2, selector: {matchLabels: {app: api}},
  template: {metadata: {labels: {app: api}}, spec: {containers: [{name: app, image: busybox}]}}}}`))
	g := &gated{T: t, cluster: cluster}
	options.Audit, options.ContextName = core.NewAudit(&g.audit), "test"
	var err error
	g.client, err = core.New(cluster.Config(), options)
	testkit.Must(t, err)
	t.Cleanup(g.client.Close)
	g.modules = builtins.Modules(builtins.Options{
		Client: g.client, LocalFiles: true, LocalCommands: true,
		HTTP: &http.Client{Transport: witnessed{witness: &witness{}}},
	})
	return g
}

// run returns what the script has printed. hook may be nil.
func (g *gated) run(hook actionHook, code string) (string, error) {
	g.Helper()
	folder := runtime.Module{Values: starlark.StringDict{"FOLDER": starlark.String(g.TempDir())}}
	rt := runtime.New(runtime.Options{Modules: append(slices.Clip(g.modules), folder)})
	program, err := rt.Compile(runtime.Text("ops.star", code))
	testkit.Must(g.T, err)
	ctx := core.WithAuditFields(g.Context(), map[string]string{"ticket": "7"})
	if hook != nil {
		ctx = core.WithActionHook(ctx, hook)
	}
	var out strings.Builder
	_, err = rt.Run(ctx, program, runtime.RunOptions{Stdout: &out, ID: "first"})
	return out.String(), err
}

func (g *gated) wantOutput(hook actionHook, code, want string) {
	g.Helper()
	if got, err := g.run(hook, code); got != want || err != nil {
		g.Errorf("got %q and %v, want %q", got, err, want)
	}
}

// collecting returns a hook that allows everything, and appends what describe says of it to lines.
func collecting(lines *[]string, describe func(context.Context, core.Action) string) actionHook {
	var mu sync.Mutex
	return func(ctx context.Context, action core.Action, do func(context.Context) error) error {
		line := describe(ctx, action)
		mu.Lock()
		*lines = append(*lines, line)
		mu.Unlock()
		return do(ctx)
	}
}

func TestTheHookSeesEveryAction(t *testing.T) {
	g := newGated(t, core.Options{})
	var got []string
	g.wantOutput(collecting(&got, func(_ context.Context, a core.Action) string {
		if a.Invocation != "first" || a.Fields["ticket"] != "7" || a.File != "ops.star" ||
			a.Target.Kind != "" && (a.Target.UID == "" || a.Context != "test" || a.Target.Namespace != "default") {
			t.Errorf("something is missing from %+v", a)
		}
		return fmt.Sprint(a.Line, " ", a.Name, " ", a.Target.Name, a.Command, a.Changes, a.Deferred)
	}), `defer(k8s.scale, "deploy/api", 2)
pod.exec("web-0", ["echo", k8s.secret("db", "password").reveal()], read_only = True)
s = pod.session("web-0"); pod.exec(s, ["id"])
p = pod.start("web-0", ["sleep", "60"], id = "a"); p.poll(); p.kill()
t = pod.stream("web-0", ["cat"], stdin = True); t.write("a"); t.wait()
pod.exec("web-0", ["id"], stdout_file = FOLDER + "/a"); fs.read(FOLDER + "/a")
local.exec(["true"]); http.get("http://service.test"); http.post("http://service.test")
k8s.get("pod/web-0"); k8s.patch("pod/web-0", {}, dry_run = True)`, "")
	want := []string{
		"2 exec web-0[echo <secret>] false false",
		"3 session web-0[] false false", "3 exec web-0[id] true false",
		"4 start web-0[sleep 60] true false", "4 poll web-0[] false false", "4 kill web-0[] true false",
		"5 exec web-0[cat] true false", "5 stream.write web-0[cat] true false",
		"6 fs.write [] true false", "6 exec web-0[id] true false", "6 fs.read [] false false",
		"7 local.exec [true] true false", "7 http.get [] false false", "7 http.post [] true false",
		"1 scale api[] true true",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	for _, local := range []string{"fs.", "local.", "http.", "stream.", "poll"} {
		if strings.Contains(g.audit.String(), `"action":"`+local) {
			t.Errorf("the audit log has %s", local)
		}
	}
}

func TestTheHookDoesNotSeeWhatTheGuardRailsRefuse(t *testing.T) {
	g := newGated(t, core.Options{ReadOnly: true})
	var got []string
	g.wantOutput(collecting(&got, func(_ context.Context, a core.Action) string { return a.Name }),
		`print(catch(pod.exec, "web-0", ["id"])[1].kind, catch(k8s.delete, "pod/web-0")[1].kind)`, "denied denied\n")
	if got != nil {
		t.Errorf("it saw %q", got)
	}
}

func TestARefusalIsOfOneAction(t *testing.T) {
	g := newGated(t, core.Options{})
	errNo := errors.New("not on a Friday")
	out, err := g.run(func(ctx context.Context, a core.Action, do func(context.Context) error) error {
		if a.Name == "delete" {
			return errNo
		}
		return do(ctx)
	}, `defer(lambda: print(k8s.get("deploy/api").spec.replicas, pod.status("web-0").terminating))
defer(k8s.scale, "deploy/api", 3)
k8s.scale("deploy/api", 0)
k8s.delete("pod/web-0")`)
	if out != "3 False\n" || !fault.Is(err, fault.Denied) || !errors.Is(err, errNo) {
		t.Errorf("got %q and %v", out, err)
	}
	if log := g.audit.String(); strings.Count(log, `"action":"delete"`) != 2 || strings.Count(log, `"outcome":"denied"`) != 1 {
		t.Errorf("the audit log has:\n%s", log)
	}
}

func TestTheHookCannotHideWhatHasHappened(t *testing.T) {
	const code = `r, err = catch(pod.exec, "web-0", "echo ran >>/tmp/log; exit %d")
print(err.kind if err else "ok", pod.exec("web-0", "cat /tmp/log", check = False, read_only = True).stdout.count("ran"))`
	type do = func(context.Context) error
	for name, test := range map[string]struct {
		around   func(context.Context, do) error
		exitCode int
		want     string
	}{
		"drops the error":   {func(ctx context.Context, do do) error { do(ctx); return nil }, 3, "exit 1"},
		"refuses too late":  {func(ctx context.Context, do do) error { do(ctx); return errors.New("no") }, 0, "ok 1"},
		"does it twice":     {func(ctx context.Context, do do) error { do(ctx); return do(ctx) }, 0, "ok 1"},
		"forgets to do it":  {func(context.Context, do) error { return nil }, 0, "denied 0"},
		"has a new context": {func(_ context.Context, do do) error { return do(context.Background()) }, 0, "ok 1"},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGated(t, core.Options{})
			g.wantOutput(func(ctx context.Context, a core.Action, do do) error {
				if a.Changes {
					return test.around(ctx, do)
				}
				return do(ctx)
			}, fmt.Sprintf(code, test.exitCode), test.want+"\n")
			if log := g.audit.String(); strings.Count(log, `"invocation":"first"`) != 4 {
				t.Errorf("the audit log has:\n%s", log)
			}
		})
	}
}

func TestTheHookGetsTheDiffOfEachWrite(t *testing.T) {
	g := newGated(t, core.Options{})
	var got []string
	g.wantOutput(collecting(&got, func(ctx context.Context, a core.Action) string {
		diff, err := a.Diff(context.WithoutCancel(ctx))
		testkit.Must(t, err)
		return diff
	}), `password = k8s.secret("db", "password").reveal()
def settings(value): return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "s"}, "data": {"a": value}}
k8s.create(settings("one"))
k8s.apply(settings(password))
k8s.patch("secret/db", {"stringData": {"password": "made-up-8842"}})
k8s.scale("deploy/api", 5)
k8s.delete("secret/db")
k8s.delete("secret/db", missing_ok = True)
pod.exec("web-0", ["id"])
print(k8s.get("deploy/api").spec.replicas)`, "5\n")
	want := []string{
		"+  a: one\n", "-  a: one\n+  a: <secret>\n", "+  password: '*** (after)'\n", "-  replicas: 2\n+  replicas: 5\n",
		"-  password: '***'\n", "", "",
	}
	if !slices.EqualFunc(got, want, strings.Contains) || got[5]+got[6] != "" || strings.Contains(fmt.Sprint(got), "made-up") {
		t.Errorf("got %q", got)
	}
}

func TestAHookMayMakeCallsAndEndItsContext(t *testing.T) {
	g := newGated(t, core.Options{})
	var calls int
	ctx := core.WithActionHook(t.Context(), func(ctx context.Context, _ core.Action, do func(context.Context) error) error {
		calls++
		testkit.Must(t, g.client.Scale(ctx, core.Ref{Kind: "deploy", Name: "api"}, calls))
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		return do(ctx)
	})
	session, err := g.client.Session(ctx, core.Target{Name: "web-0"}, core.SessionOptions{})
	testkit.Must(t, err)
	defer session.Close(t.Context())
	_, err = session.Exec(ctx, core.ExecOptions{Script: "true"})
	testkit.Must(t, err)
	forward, err := g.client.Forward(ctx, core.Target{Name: "web-0"}, core.ForwardOptions{Port: "80"})
	testkit.Must(t, err)
	defer forward.Close()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", forward.Addr().String())
	if err != nil && !errors.Is(err, syscall.ECONNRESET) || calls != 3 { // nothing listens in the pod
		t.Errorf("after %d calls the forward gives %v", calls, err)
	} else if err == nil {
		conn.Close()
	}
}

func TestALibraryThatHasChangedAnythingIsNotUnavailable(t *testing.T) {
	g := newGated(t, core.Options{})
	g.modules = append(g.modules, runtime.Module{Name: "lib", Files: fstest.MapFS{"a.star": {Data: []byte(`
def after(step):
    step()
    fail("try again", kind = "unavailable")`)}}})
	for step, want := range map[string]string{
		`local.exec(["true"])`:                           "lost",
		`http.post("http://service.test")`:               "lost",
		`pod.stream("web-0", ["cat"], stdin = True)`:     "lost",
		`talking.write("a")`:                             "lost",
		`local.exec(["true"], read_only = True)`:         "unavailable",
		`http.get("http://service.test")`:                "unavailable",
		`fs.write(FOLDER + "/a", "")`:                    "unavailable",
		`pod.download("web-0", "/tmp", FOLDER + "/tmp")`: "unavailable",
		`catch(k8s.delete, "pod/absent")`:                "unavailable",
	} {
		g.wantOutput(nil, `load("@lib/a.star", "after")
talking = pod.stream("web-0", ["cat"], stdin = True)
defer(talking.close)
print(catch(after, lambda: `+step+`)[1].kind)`, want+"\n")
	}
}

func TestTheWrapperHoldsAHostsBuiltinToItsEffect(t *testing.T) {
	g := newGated(t, core.Options{AllowedNamespaces: []string{"default"}})
	readAndScale := func(call *runtime.Call) (starlark.Value, error) {
		ref := core.Ref{Kind: "deploy", Name: "api"}
		if err := call.Unpack("namespace", &ref.Namespace); err != nil {
			return nil, err
		}
		return nil, runtime.Block(call, "", func(ctx context.Context) error {
			if _, err := g.client.Get(ctx, ref); err != nil {
				return err
			}
			return g.client.Scale(ctx, ref, 0)
		})
	}
	g.modules = append(g.modules, runtime.Module{Name: "app", Builtins: []runtime.Builtin{
		{Name: "look", Params: "namespace", Effect: runtime.Reads, Fn: readAndScale},
		{Name: "stop", Params: "namespace", Effect: runtime.Changes, Fn: readAndScale},
	}})
	if _, err := g.run(nil, `catch(app.look, "default")[0]`); err == nil || !strings.Contains(err.Error(), "app.look has declared") {
		t.Errorf("a builtin that reads has scaled, with the error %v", err)
	}
	g.wantOutput(nil, `print(catch(app.look, "other")[1].kind, k8s.get("deploy/api").spec.replicas)`, "denied 2\n")
	if g.audit.Len() > 0 {
		t.Errorf("a read that was refused is in the audit log:\n%s", &g.audit)
	}
	g.wantOutput(nil, `print(catch(app.stop, "other")[1].kind, catch(app.stop, "%s" % secret("abcd"))[1].kind)`, "denied invalid\n")
	if log := g.audit.String(); strings.Count(log, "\n") != 2 ||
		!strings.Contains(log, `"action":"stop"`) || !strings.Contains(log, `"namespace":"other","name":"api"},"outcome":"denied"`) {
		t.Errorf("the audit log has:\n%s", log)
	}
}

func TestACleanupComesAfterTheEndOfAnEarlierStream(t *testing.T) {
	g := newGated(t, core.Options{})
	var streamEnded, endedFirst atomic.Bool
	g.modules = append(g.modules, runtime.Module{Builtins: []runtime.Builtin{{
		Name: "open", Fn: func(call *runtime.Call) (starlark.Value, error) {
			call.Cleanup(func() { endedFirst.Store(streamEnded.Load()) })
			return nil, nil
		},
	}}})
	g.wantOutput(func(ctx context.Context, _ core.Action, do func(context.Context) error) error {
		defer streamEnded.Store(true)
		return do(ctx)
	}, `pod.stream("web-0", ["sleep", "600"]); open()`, "")
	if !endedFirst.Load() {
		t.Error("the stream was still running")
	}
}
