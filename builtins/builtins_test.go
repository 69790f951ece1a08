package builtins_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	goruntime "runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
	"github.com/kstar-run/kstar/runtime"
)

func TestMain(m *testing.M) {
	testkit.RunManyAtOnce()
	goleak.VerifyTestMain(m, testkit.IgnoreServerWaits()...)
}

func connect(t *testing.T, c *testkit.Cluster, config *rest.Config) *core.Client {
	client, err := core.New(config, core.Options{Namespace: c.Namespace, DebugImage: c.Image})
	testkit.Must(t, err)
	t.Cleanup(client.Close)
	return client
}

func run(ctx context.Context, options builtins.Options, code string, runOptions runtime.RunOptions) error {
	rt := runtime.New(runtime.Options{Modules: builtins.Modules(options)})
	program, err := rt.Compile(runtime.Text("test.star", code))
	if err != nil {
		return err
	}
	_, err = rt.Run(ctx, program, runOptions)
	return err
}

// kstarGoroutines returns the stacks of the goroutines that are in the product's code.
func kstarGoroutines() (stacks []string) {
	dump := make([]byte, 16<<20)
	for stack := range strings.SplitSeq(string(dump[:goruntime.Stack(dump, true)]), "\n\n") {
		for _, part := range []string{"kstar/core.", "kstar/runtime.", "kstar/builtins.", "internal/cluster/"} {
			if strings.Contains(stack, part) {
				stacks = append(stacks, stack)
			}
		}
	}
	return stacks
}

func TestManyRunsAtOnceShareAProgramAndLeaveNothingBehind(t *testing.T) {
	c := testkit.Simulated(t)
	c.StartShellPod("bb")
	network := testkit.NewNetwork(t, c.Config)
	client := connect(t, c, network.Config)
	rt := runtime.New(runtime.Options{Modules: builtins.Modules(builtins.Options{Client: client})})
	program, err := rt.Compile(runtime.Text("many.star", `
seen = []

def main(id):
    never_closed = pod.watch("app=bb")
    for event in k8s.merge(pod.watch(), k8s.watch("cm")):
        break
    catch(pod.exec, "bb", "echo abandoned; sleep 600", stdin = "x" * 1000000, max_output = 1)
    parallel(lambda i: seen.append(pod.exec("bb", ["cat"], stdin = id).stdout), range(3))
    seen.append(pod.debug("bb", ["printf", id]).stdout)
    return " ".join(seen)
`))
	testkit.Must(t, err)

	var runs sync.WaitGroup
	for i := range 16 {
		runs.Go(func() {
			result, err := rt.Run(bounded.Context(t), program, runtime.RunOptions{Args: map[string]any{"id": fmt.Sprint(i)}})
			if want := fmt.Sprintf(`"%[1]d %[1]d %[1]d %[1]d"`, i); err != nil || result.Value.String() != want {
				t.Errorf("got %v and %v, want %s", result.Value, err, want)
			}
		})
	}
	runs.Wait()
	testkit.Eventually(t, "the runs' goroutines to end", func() bool { return len(kstarGoroutines()) == 0 })
	client.Close()
	c.Sim.Close() // its commands hold their side of a connection open
	testkit.Eventually(t, "the connections to close", func() bool { return network.Open() == 0 })
}

func TestCancellationReachesEveryBlockedCall(t *testing.T) {
	t.Parallel()
	for code, waitsAt := range map[string]string{
		`pod.exec("bb", "sleep 600")`:       "/exec",
		`pod.debug("bb", ["sleep", "600"])`: "/ephemeralcontainers",
		`pod.status("bb")`:                  "/bb",
		`pod.list()`:                        "/pods",
		`k8s.watch("cm")`:                   "/apis",
		`pod.exec("bb", "echo started; sleep 600", echo = True)`:  "",
		`pod.debug("bb", "echo started; sleep 600", echo = True)`: "",
		`[print(e) for e in pod.watch()]`:                         "",
	} {
		t.Run(code, func(t *testing.T) {
			c := testkit.Simulated(t)
			c.StartShellPod("bb")
			ctx, cancel := context.WithCancel(bounded.Context(t))
			defer cancel()
			config := testkit.Gateway(t, c.Config, func(_ http.ResponseWriter, req *http.Request) bool {
				if waitsAt == "" || !strings.HasSuffix(req.URL.Path, waitsAt) || ctx.Err() != nil {
					return false
				}
				cancel()
				<-req.Context().Done()
				return true
			})
			var deferred strings.Builder
			err := run(ctx, builtins.Options{Client: connect(t, c, config)},
				`defer(pod.exec, "bb", "echo deferred >&2", echo = True)`+"\ncatch(lambda: "+code+")\nfail('it went on')",
				runtime.RunOptions{Stdout: testkit.OnOutput(cancel), Stderr: &deferred})
			if !errors.Is(err, context.Canceled) || deferred.String() != "deferred\n" {
				t.Errorf("got %v, and %q from the deferred call", err, &deferred)
			}
		})
	}
}

func TestAWatchThatAScriptDropsIsClosed(t *testing.T) {
	t.Parallel()
	testkit.InBubble(t, func(t *testing.T) {
		c := testkit.Simulated(t)
		var open atomic.Int32
		config := testkit.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			open.Add(1)
			defer open.Add(-1)
			c.Sim.ServeHTTP(w, req)
		}))
		err := run(bounded.Context(t), builtins.Options{Client: connect(t, c, config)}, `
def glance():
    pod.watch()

[glance() for _ in range(20)]
print("dropped")
`, runtime.RunOptions{Stdout: testkit.OnOutput(func() {
			for range 10 {
				goruntime.GC()
				time.Sleep(5 * time.Second)
				if open.Load() <= 1 { // the interpreter may hold the last
					return
				}
			}
			t.Errorf("%d watches are still open", open.Load())
		})})
		testkit.Must(t, err)
	})
}

func TestAnEmbeddedScriptGetsOnlyWhatItIsGranted(t *testing.T) {
	c := testkit.Simulated(t)
	granted := builtins.Options{Client: connect(t, c, c.Config)}
	for code, options := range map[string]builtins.Options{
		`pod.list()`:                                  {},
		`pod.list(context = "other")`:                 granted,
		`pod.exec("bb", ["true"], stdout_file = "x")`: granted,
		`env.get("HOME")`:                             granted,
		`load("other.star", "x")`:                     granted,
	} {
		if err := run(bounded.Context(t), options, code, runtime.RunOptions{}); fault.KindOf(err) != fault.Denied {
			t.Errorf("%s: got %v, want it denied", code, err)
		}
	}
}
