package builtins_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/kstartest"
	"github.com/kstar-run/kstar/runtime"
)

// A lockHost embeds kstar on a simulated cluster with the pod db-0, on a test's clock.
type lockHost struct {
	*testing.T
	cluster *kstartest.Cluster
	client  *core.Client
	modules []runtime.Module
	audit   strings.Builder

	mu     sync.Mutex
	leases int // counts the requests for them
}

func withLockHost(t *testing.T, test func(*lockHost)) {
	t.Parallel()
	testkit.InBubble(t, func(t *testing.T) {
		h := &lockHost{T: t, cluster: kstartest.New(kstartest.Options{})}
		defer h.cluster.Close()
		testkit.Must(t, h.cluster.Add(`{apiVersion: v1, kind: Pod, metadata: {name: db-0, labels: {app: db}},
  spec: {containers: [{name: main, image: busybox}]}}
---
{apiVersion: sim.kstar.run/v1, kind: Program, metadata: {name: work}, spec: {stdout: ""}}`))
		config := h.cluster.Config()
		config.Wrap(api.Layer(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
			h.mu.Lock()
			h.leases += strings.Count(req.URL.Path, "/leases")
			h.mu.Unlock()
			return next.RoundTrip(req)
		}))
		var err error
		h.client, err = core.New(config, core.Options{Audit: core.NewAudit(&h.audit)})
		testkit.Must(t, err)
		defer h.client.Close()
		h.modules = builtins.Modules(builtins.Options{Client: h.client, LocalFiles: true})
		test(h)
	})
}

func (h *lockHost) run(ctx context.Context, source runtime.Source, options runtime.RunOptions) (string, error) {
	h.Helper()
	rt := runtime.New(runtime.Options{Modules: h.modules, LookupEnv: func(string) (string, bool) { return "later", true }})
	program, err := rt.Compile(source)
	testkit.Must(h.T, err)
	var out strings.Builder
	options.Stdout = &out
	_, err = rt.Run(ctx, program, options)
	return out.String(), err
}

func (h *lockHost) mustRun(code string) string {
	h.Helper()
	out, err := h.run(h.Context(), runtime.Text("ops.star", code), runtime.RunOptions{})
	testkit.Must(h.T, err)
	return out
}

func (h *lockHost) want(got, want string) {
	h.Helper()
	if got != want {
		h.Errorf("got %q, want %q", got, want)
	}
}

func (h *lockHost) wantError(err error, kind, part string) {
	h.Helper()
	if !fault.Is(err, kind) || !strings.Contains(err.Error(), part) {
		h.Fatalf("got %v, want an error of kind %q with %q", err, kind, part)
	}
}

func (h *lockHost) commands() string {
	var texts []string
	for _, command := range h.cluster.Commands() {
		texts = append(texts, command.Argv[1])
	}
	return strings.Join(texts, ", ")
}

func TestTheRecordsOfFormat1AreRead(t *testing.T) {
	withLockHost(t, func(h *lockHost) {
		const kept = `{"z": [1, 2.0, None], "a": "first"}` + "\n"
		testkit.Must(h.T, h.cluster.AddFixture("../testdata/locks/v1/leases.yaml"))
		book := runtime.File("../testdata/locks/v1/book.star")
		options := runtime.RunOptions{Args: map[string]any{"name": "in-main"}, Words: []string{"x"}, Recovery: runtime.Resume}
		_, err := h.run(h.Context(), book, options)
		h.wantError(err, core.KindConflict, "whose argument *words was")

		options.Words = []string{"x", "y"}
		_, err = h.run(h.Context(), book, options)
		h.wantError(err, core.KindLost, `hold:
  "file" was done, but the file "absent-later.sql" that it wrote is not here
  "item db-0" has begun`)

		options.Skip, options.Redo = []string{"file"}, []string{"item db-0"}
		out, err := h.run(h.Context(), book, options)
		testkit.Must(h.T, err)
		h.want(out+h.commands(), kept+"fix db-0, undo db-0, undo")

		out, err = h.run(h.Context(), book,
			runtime.RunOptions{Args: map[string]any{"name": "in-deferred"}, Recovery: runtime.RollBack})
		testkit.Must(h.T, err)
		h.want(out+h.commands(), "fix db-0, undo db-0, undo, undo")
		if left, err := h.client.Locks(h.Context(), ""); err != nil || len(left) > 0 {
			h.Errorf("got %v and %v, want no locks", left, err)
		}
	})
}

func TestAChangeCostsNoRequestForTheLock(t *testing.T) {
	withLockHost(t, func(h *lockHost) {
		const changes = `[k8s.patch("pod/db-0", {"metadata": {"labels": {"a": str(i)}}}) for i in range(50)]` + "\n"
		h.mustRun("defer(print)\n" + changes)
		if h.leases != 0 {
			h.Fatalf("a script with no lock has made %d requests for one", h.leases)
		}
		h.mustRun(`lock("a")`)
		alone := h.leases
		h.mustRun("lock('a')\n" + changes)
		if h.leases != 2*alone {
			h.Errorf("got %d requests for the lock with changes, and %d without", h.leases-alone, alone)
		}
	})
}

func TestTheAuditLogAndAHookGetTheLockAndNotItsRenewals(t *testing.T) {
	withLockHost(t, func(h *lockHost) {
		var asked, logged []string
		ctx := core.WithActionHook(h.Context(), func(ctx context.Context, a core.Action, do func(context.Context) error) error {
			asked = append(asked, a.Name)
			time.Sleep(time.Minute) // a person is asked, and the lock must outlast that
			if lock, err := h.client.GetLock(ctx, "", "a"); a.Name != "lock" && (err != nil || time.Since(lock.Written) > 5*time.Second) {
				h.Errorf("before %s the lock is %+v, %v", a.Name, lock, err)
			}
			return do(ctx)
		})
		_, err := h.run(ctx, runtime.Text("ops.star", `lock("a"); remember("a", 1); step("a", pod.exec, "db-0", ["work", "a"])`),
			runtime.RunOptions{})
		testkit.Must(h.T, err)
		for text := range strings.Lines(h.audit.String()) {
			var line struct{ Action string }
			testkit.Must(h.T, json.Unmarshal([]byte(text), &line))
			logged = append(logged, line.Action)
		}
		h.want(strings.Join(asked, " "), "lock exec unlock")
		h.want(strings.Join(logged, " "), "lock lock exec exec unlock unlock")
	})
}

func TestAHostsBuiltinThatDeclaresChangesIsOne(t *testing.T) {
	withLockHost(t, func(h *lockHost) {
		var states []string
		h.modules = append(h.modules, runtime.Module{Builtins: []runtime.Builtin{{
			Name: "charge", Effect: runtime.Changes, Fn: func(call *runtime.Call) (starlark.Value, error) {
				return nil, runtime.Block(call, "", func(ctx context.Context) error {
					lock, err := h.client.GetLock(ctx, "", "a")
					testkit.Must(h.T, err)
					states = append(states, lock.Steps[0].State)
					return runtime.Errorf(core.KindLost, "no answer")
				})
			},
		}}})
		book := runtime.Text("ops.star", `lock("a"); step("charge", charge)`)
		_, err := h.run(h.Context(), book, runtime.RunOptions{})
		h.wantError(err, core.KindLost, "no answer")
		_, err = h.run(h.Context(), book, runtime.RunOptions{Recovery: runtime.Resume})
		h.wantError(err, core.KindLost, `"charge" has failed after a change`)
		_, err = h.run(h.Context(), runtime.Text("ops.star", "charge()"), runtime.RunOptions{Recovery: runtime.RollBack})
		h.wantError(err, core.KindInvalid, "needs a lock")
		h.want(strings.Join(states, " "), "unknown")

		// Only the close of a connection is left off the record.
		closer := h.modules[len(h.modules)-1].Builtins[0]
		closer.Name = "close"
		h.modules = append(h.modules, runtime.Module{Name: "window", Builtins: []runtime.Builtin{closer}})
		_, _ = h.run(h.Context(), runtime.Text("ops.star", `lock("b"); defer(window.close)`), runtime.RunOptions{})
		lock, err := h.client.GetLock(h.Context(), "", "b")
		testkit.Must(h.T, err)
		h.want(strings.Join(lock.Deferred, ""), "window.close at ops.star:1")
	})
}

func TestAHostOrAScriptMayHaveItsOwnLockStepAndRemember(t *testing.T) {
	withLockHost(t, func(h *lockHost) {
		h.want(h.mustRun("def lock(): return 1\nremember = 2\nfor step in [3]: print(lock(), remember, step)"), "1 2 3\n")
		own := runtime.Module{}
		for _, name := range []string{"step", "remember"} {
			own.Builtins = append(own.Builtins, runtime.Builtin{
				Name: name, Params: "a, b", Fn: func(*runtime.Call) (starlark.Value, error) { return starlark.String(name), nil },
			})
		}
		h.modules = slices.Concat([]runtime.Module{own}, h.modules,
			[]runtime.Module{{Name: "lock", Values: starlark.StringDict{"a": starlark.True}}})
		const code = "def main(): print(lock.a, step(1, sleep), remember(1, 2))"
		h.want(h.mustRun(code), "True step remember\n")
		if problems := runtime.New(runtime.Options{Modules: h.modules}).Check(runtime.Text("a.star", code)); len(problems) > 0 {
			h.Error(problems)
		}
	})
}

// An eviction asks again for minutes after it has passed the gate.
func TestAChangeThatKeepsTryingStopsWhileTheLockIsInDoubt(t *testing.T) {
	withLockHost(t, func(h *lockHost) {
		testkit.Must(h.T, h.cluster.Add(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db},
  spec: {minAvailable: 1, selector: {matchLabels: {app: db}}}}`))
		ended := make(chan error)
		go func() {
			_, err := h.run(h.Context(), runtime.Text("ops.star", `lock("a"); pod.evict("db-0", timeout = "2m")`), runtime.RunOptions{})
			ended <- err
		}()
		time.Sleep(5 * time.Second)
		testkit.Must(h.T, h.cluster.Refuse(kstartest.Refusal{Resource: "leases", Kind: "unavailable", Duration: 3 * time.Minute}))
		time.Sleep(15 * time.Second)
		synctest.Wait()
		_, err := h.client.Delete(h.Context(), core.Ref{Kind: "pdb", Name: "db"}, core.DeleteOptions{})
		testkit.Must(h.T, err)
		h.wantError(<-ended, core.KindTimeout, "")
		h.want(h.mustRun(`print(pod.status("db-0").ready)`), "True\n")
	})
}

// through returns a context whose runs reach the cluster through layer.
func (h *lockHost) through(layer func(*http.Request, http.RoundTripper) (*http.Response, error)) context.Context {
	h.Helper()
	config := h.cluster.Config()
	config.Wrap(api.Layer(layer))
	client, err := core.New(config, core.Options{})
	testkit.Must(h.T, err)
	h.Cleanup(func() { client.Close() })
	return builtins.WithClient(h.Context(), client)
}

// withSilentLeases returns a context whose requests for Leases get no answer from one time to another.
func (h *lockHost) withSilentLeases(from, until time.Duration) context.Context {
	start := time.Now()
	return h.through(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if now := time.Since(start); now < from || now >= until || !strings.Contains(req.URL.Path, "/leases") {
			return next.RoundTrip(req)
		}
		httptrace.ContextClientTrace(req.Context()).GotConn(httptrace.GotConnInfo{}) // so it may have arrived
		<-req.Context().Done()
		return nil, req.Context().Err()
	})
}

func TestAChangeWaitsForARenewalThatIsOverdueAndHasNotFailed(t *testing.T) {
	withLockHost(t, func(h *lockHost) {
		const code = `lock("a"); sleep("11s"); pod.exec("db-0", ["work", "it"], timeout = "1s")`
		_, err := h.run(h.withSilentLeases(time.Second, time.Minute), runtime.Text("ops.star", code), runtime.RunOptions{})
		h.wantError(err, core.KindTimeout, "")
		h.want(h.commands(), "")
	})
}

func TestARunThatAnotherHasRolledBackDoesNotSucceed(t *testing.T) {
	withLockHost(t, func(h *lockHost) {
		book := runtime.Text("ops.star", `lock("a"); on_failure(lambda _: pod.exec("db-0", ["work", "undo"])); sleep("10s")`)
		cutOff, ended := h.withSilentLeases(5*time.Second, 7*time.Minute), make(chan error)
		go func() {
			_, err := h.run(cutOff, book, runtime.RunOptions{})
			ended <- err
		}()
		time.Sleep(5 * time.Second)
		_, err := h.run(h.Context(), book, runtime.RunOptions{Recovery: runtime.RollBack})
		testkit.Must(h.T, err)
		h.wantError(<-ended, core.KindConflict, "has lost the lock")
		h.want(h.commands(), "undo")
	})
}

func TestTheAgeOfAStepIsByTheServersClock(t *testing.T) {
	withLockHost(t, func(h *lockHost) {
		aYearBehind := h.through(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
			resp, err := next.RoundTrip(req)
			if err != nil || !strings.Contains(req.URL.Path, "/leases") {
				return resp, err
			}
			defer resp.Body.Close()
			body, err := io.ReadAll(resp.Body)
			stamp := func(years int) string { return fmt.Sprintf(`"time":"%d`, time.Now().UTC().Year()+years) }
			resp.Body = io.NopCloser(strings.NewReader(strings.ReplaceAll(string(body), stamp(0), stamp(-1))))
			return resp, err
		})
		book := runtime.Text("ops.star", `lock("a"); step("one", pod.exec, "db-0", ["work", "one"]); fail("later")`)
		_, _ = h.run(aYearBehind, book, runtime.RunOptions{})
		_, err := h.run(aYearBehind, book, runtime.RunOptions{})
		h.wantError(err, core.KindConflict, fmt.Sprintf("it has ended at %d-", time.Now().UTC().Year()-1))
		_, err = h.run(aYearBehind, book, runtime.RunOptions{Recovery: runtime.Resume})
		h.wantError(err, fault.Script, "later")
		h.want(h.commands(), "one")
	})
}

func TestAPostThatIsRedirectedMayHaveBeenCarriedOut(t *testing.T) {
	withLockHost(t, func(h *lockHost) {
		shop := testkit.RoundTripper(func(req *http.Request) (*http.Response, error) {
			answer := httptest.NewRecorder()
			http.Redirect(answer, req, "/thanks", http.StatusFound)
			return answer.Result(), nil
		})
		h.modules = builtins.Modules(builtins.Options{Client: h.client, HTTP: &http.Client{Transport: shop}})
		book := runtime.Text("ops.star", `lock("a"); step("charge", http.post, "https://shop.example/charge")`)
		_, err := h.run(h.Context(), book, runtime.RunOptions{})
		h.wantError(err, core.KindInvalid, "was redirected")
		_, err = h.run(h.Context(), book, runtime.RunOptions{Recovery: runtime.Resume})
		h.wantError(err, core.KindLost, `"charge" has failed after a change`)
	})
}

func TestAHostsRateOfRequestsDoesNotHoldUpRenewals(t *testing.T) {
	withLockHost(t, func(h *lockHost) {
		config := h.cluster.Config()
		config.QPS, config.Burst = 2, 1
		slow, err := core.New(config, core.Options{})
		testkit.Must(h.T, err)
		defer slow.Close()
		const code = `lock("a"); parallel(lambda i: k8s.patch("pod/db-0", {}), range(100), limit = 100)`
		ended := make(chan error)
		go func() {
			_, err := h.run(builtins.WithClient(h.Context(), slow), runtime.Text("ops.star", code), runtime.RunOptions{})
			ended <- err
		}()
		time.Sleep(10 * time.Second)
		_, err = h.run(h.Context(), runtime.Text("ops.star", `lock("a", wait = "30s")`), runtime.RunOptions{})
		h.wantError(err, core.KindConflict, "is alive")
		testkit.Must(h.T, <-ended)
	})
}
