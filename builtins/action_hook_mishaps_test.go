//go:build unix

package builtins_test

import (
	"context"
	"fmt"
	goruntime "runtime"
	"slices"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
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
				<-ctx.Done()
				return do(passOn(ctx))
			}, `print(catch(local.exec, ["touch", FOLDER + "/a"], timeout = "1ms")[1], fs.exists(FOLDER + "/a"))`,
				`error(kind = "timeout", message = "timed out while the host was asked about a local program, which was not done") False`+"\n")
		})
	}
}

func TestAHookThatPanicsRefuses(t *testing.T) {
	g := newGated(t, core.Options{})
	panics := func(context.Context, core.Action, func(context.Context) error) error { panic("a bug of the host's") }
	for _, call := range []string{
		`pod.exec("web-0", ["id"])`, `pod.stream("web-0", ["id"])`, `local.stream(["id"])`, `pod.read("web-0", "/etc/passwd")`,
	} {
		out, err := g.run(panics, `defer(print, "deferred"); `+call)
		if out != "deferred\n" || !fault.Is(err, fault.Denied) || !strings.Contains(err.Error(), "panic: a bug of the host's") {
			t.Errorf("%s gives %q and %v", call, out, err)
		}
	}
}

func TestARunWhoseGoroutineExitsHasNotSucceeded(t *testing.T) {
	g := newGated(t, core.Options{})
	exits := func(context.Context, core.Action, func(context.Context) error) error { goruntime.Goexit(); return nil }
	for _, code := range []string{`pod.exec("web-0", ["id"])`, `print(parallel(lambda p: pod.exec(p, ["id"]), ["web-0"]))`} {
		if out, err := g.run(exits, code); out != "" || err == nil || !strings.Contains(err.Error(), "runtime.Goexit") {
			t.Errorf("%s gives %q and %v", code, out, err)
		}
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
