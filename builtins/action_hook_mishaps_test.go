//go:build unix

package builtins_test

import (
	"context"
	"fmt"
	"log/slog"
	goruntime "runtime"
	"slices"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

const replaceablePod = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "q"},
  "spec": {"terminationGracePeriodSeconds": 0, "containers": [{"name": "main", "image": "busybox"}]}}`

func TestWhatAHookHasAgreedToIsNotDoneToASuccessor(t *testing.T) {
	for _, call := range []string{
		`pod.exec(q, ["touch", "/tmp/done"])`,
		`pod.exec("q", ["touch", "/tmp/done"], resumable = True)`,
		`pod.stream(q, ["touch", "/tmp/done"]).wait()`,
		`pod.start(q, ["touch", "/tmp/done"], id = "a").wait()`,
		`pod.write(q, "/tmp/done", "")`,
		`pod.session(q)`,
		`pod.forward("q", 80)`,
		`k8s.patch("pod/q", {"metadata": {"labels": {"done": "yes"}}})`,
		`k8s.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "q", "labels": {"done": "yes"}}}, manager = "part")`,
		`k8s.delete("pod/q")`,
	} {
		t.Run(call, func(t *testing.T) {
			g := newGated(t, core.Options{})
			const makePod = `k8s.delete("pod/q", missing_ok = True); k8s.create(` + replaceablePod + `); pod.wait("q")`
			g.wantOutput(nil, makePod, "")
			g.wantOutput(func(ctx context.Context, _ core.Action, do func(context.Context) error) error {
				g.wantOutput(nil, makePod, "")
				return do(ctx)
			}, `q = pod.status("q"); print(catch(lambda: `+call+`)[1].kind)`, "conflict\n")
			if strings.Count(g.audit.String(), `"outcome":"conflict"`) != 1 {
				t.Errorf("the audit log has:\n%s", &g.audit)
			}
			g.wantOutput(nil, `print(pod.exec("q", "test -e /tmp/done", check = False).ok, pod.status("q").labels)`, "False {}\n")
		})
	}
}

func TestATimeoutThatPassesInTheHookSaysSo(t *testing.T) {
	for name, passOn := range map[string]func(context.Context) context.Context{
		"its context":   func(ctx context.Context) context.Context { return ctx },
		"a new context": func(context.Context) context.Context { return context.Background() },
	} {
		t.Run(name, func(t *testing.T) {
			g := newGated(t, core.Options{})
			g.wantOutput(func(ctx context.Context, _ core.Action, do func(context.Context) error) error {
				bounded.Receive(t, "the timeout", ctx.Done())
				return do(passOn(ctx))
			}, `print(catch(local.exec, ["touch", FOLDER + "/a"], timeout = "1ms")[1], fs.exists(FOLDER + "/a"))`,
				`error(kind = "timeout", message = "timed out after the host was asked about a local program, which was not done") False`+"\n")
		})
	}
}

func TestAHookThatDoesNotReturnRefuses(t *testing.T) {
	g := newGated(t, core.Options{})
	for want, crash := range map[string]func(){"panic: a bug": func() { panic("a bug") }, "Goexit": goruntime.Goexit} {
		for _, call := range []string{
			`pod.exec("web-0", ["id"])`, `pod.stream("web-0", ["id"])`, `local.stream(["id"])`,
			`pod.read("web-0", "/etc/passwd")`, `defer(parallel, lambda p: pod.exec(p, ["id"]), ["web-0"])`,
		} {
			out, err := g.run(func(context.Context, core.Action, func(context.Context) error) error { crash(); return nil },
				`defer(print, "deferred"); `+call)
			if out != "deferred\n" || !fault.Is(err, fault.Denied) || !strings.Contains(err.Error(), want) {
				t.Errorf("%s gives %q and %v", call, out, err)
			}
		}
	}
}

func TestAPanicAfterTheActionIsLoggedAndOneWithinItGoesOn(t *testing.T) {
	var log transcript
	g := newGated(t, core.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	g.wantOutput(func(ctx context.Context, _ core.Action, do func(context.Context) error) error {
		do(ctx)
		panic("a bug")
	},
		`print(pod.exec("web-0", ["true"]).ok)`, "True\n")
	if !strings.Contains(log.String(), "panic: a bug") {
		t.Errorf("the log has %q", log.String())
	}

	defer func() {
		if cause := recover(); !strings.Contains(fmt.Sprint(cause), "another bug") {
			t.Errorf("recovered %v", cause)
		}
	}()
	ctx := core.WithActionHook(t.Context(), collecting(new([]string), func(context.Context, core.Action) string { return "" }))
	g.client.Exec(ctx, core.Target{Name: "web-0"}, core.ExecOptions{Script: "true", OnStart: func() { panic("another bug") }})
}

func TestAnObjectThatIsCreatedMeanwhileIsStillApplied(t *testing.T) {
	g := newGated(t, core.Options{})
	const apply = `k8s.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "shared"}})`
	g.wantOutput(func(ctx context.Context, _ core.Action, do func(context.Context) error) error {
		g.wantOutput(nil, apply, "")
		return do(ctx)
	}, apply, "")
}

func TestADiffShowsNoSecretThatACommandWouldNot(t *testing.T) {
	g := newGated(t, core.Options{DebugImage: "busybox"})
	testkit.Must(t, g.cluster.Add(`{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {dsn: made$up-9942}}`))
	var got []string
	g.wantOutput(collecting(&got, func(ctx context.Context, a core.Action) string {
		diff, err := a.Diff(ctx)
		testkit.Must(t, err)
		return diff
	}), `dsn = base64.decode(k8s.get("secret/app").data["dsn"])
pod.debug("web-0", ["echo", dsn], env = {"DSN": dsn})
pod.debug("web-0", ["echo", dsn], env = {"DSN": dsn}, copy = True)
k8s.patch("pod/web-0", {"metadata": {"annotations": {"dsn": dsn}}})`, "")
	if len(got) != 4 || slices.Contains(got, "") || strings.Contains(fmt.Sprint(got), "up-9942") {
		t.Errorf("got %q", got)
	}
}

func TestAHookSeesWhatADebugContainerMayDoAndThatItsRemovalIsDeferred(t *testing.T) {
	g := newGated(t, core.Options{DebugImage: "busybox"})
	var got []string
	ctx := core.WithActionHook(t.Context(), collecting(&got, func(ctx context.Context, a core.Action) string {
		diff, err := a.Diff(ctx)
		testkit.Must(t, err)
		return fmt.Sprint(a.Name, " ", a.Deferred, " ", strings.Contains(diff, "+      privileged: true\n"))
	}))
	for _, target := range []string{"web-0", "node/node-1"} {
		_, err := g.client.Debug(ctx, core.Target{Name: target}, core.DebugOptions{Command: []string{"true"}, Profile: "sysadmin"})
		testkit.Must(t, err)
	}
	if want := []string{"debug false true", "debug false true", "delete true false"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if strings.Contains(g.audit.String(), `"script"`) {
		t.Errorf("a call from Go has a script's line:\n%s", &g.audit)
	}
}

func TestAHookWithoutAnAuditLogSeesNoSecretThatGoHasRead(t *testing.T) {
	g := newGated(t, core.Options{})
	client, err := core.New(g.cluster.Config(), core.Options{})
	testkit.Must(t, err)
	defer client.Close()
	var got []string
	ctx := core.WithActionHook(t.Context(),
		collecting(&got, func(_ context.Context, a core.Action) string { return fmt.Sprint(a.Command) }))
	_, err = client.Get(ctx, core.Ref{Kind: "secret", Name: "db"})
	testkit.Must(t, err)
	_, err = client.Exec(ctx, core.Target{Name: "web-0"}, core.ExecOptions{Command: []string{"echo", "made-up-7731"}})
	if want := []string{"[echo <secret>]"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}
