//go:build unix

package builtins_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/preview"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/kstartest"
	"github.com/kstar-run/kstar/runtime"
)

// A witness notes what one call does, both as the gate tells it and as it can be seen from outside.
type witness struct {
	folder  string
	refuses bool // every change
	preview *preview.Preview

	mu       sync.Mutex
	watching bool
	files    string   // as they were when the call began
	requests int      // to the cluster
	seen     []string // the changes that have left the script
	told     []string // those that have passed the gate
}

func (w *witness) note(update func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watching {
		update()
	}
}

func (w *witness) hook(ctx context.Context, action core.Action, do func(context.Context) error) (refusal error) {
	w.note(func() {
		if action.Changes {
			w.told = append(w.told, action.Name)
		}
		if action.Changes && w.refuses {
			refusal = errors.New("no")
		}
	})
	if refusal != nil {
		return refusal
	}
	return do(ctx)
}

// A witnessed is the transport of a cluster, or with no next one a service that takes everything.
type witnessed struct {
	*witness
	next http.RoundTripper
}

func (w witnessed) WrappedRoundTripper() http.RoundTripper { return w.next }

func (w witnessed) RoundTrip(req *http.Request) (*http.Response, error) {
	w.note(func() {
		isQuestion := req.URL.Query().Has("dryRun") || strings.HasSuffix(req.URL.Path, "reviews")
		// An exec may only read, as a download does. The gate is its only witness.
		if req.Method != http.MethodGet && !isQuestion && !strings.HasSuffix(req.URL.Path, "/exec") {
			w.seen = append(w.seen, req.Method+" "+req.URL.Path)
		}
		if w.next != nil {
			w.requests++
		}
	})
	if w.next == nil {
		return httptest.NewRecorder().Result(), nil
	}
	return w.next.RoundTrip(req)
}

// toggle is the builtin with which the script marks the start and the end of the call.
func (w *witness) toggle(*runtime.Call) (starlark.Value, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var files string
	err := filepath.WalkDir(w.folder, func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path) // a folder has none
		files += fmt.Sprintln(path, string(content))
		return err
	})
	if w.watching && files != w.files {
		w.seen = append(w.seen, "local files")
	}
	w.watching, w.files = !w.watching, files
	return starlark.None, err
}

// watch makes the call that canaryCalls has for a builtin, and returns its error.
func (w *witness) watch(t *testing.T, c *canaries, prelude, name, expression string) error {
	cluster := kstartest.New(kstartest.Options{})
	defer cluster.Close()
	testkit.Must(t, cluster.Add(c.manifests))
	time.Sleep(10 * time.Second) // on the test's clock, for the pod to start
	config := cluster.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return witnessed{witness: w, next: next} })
	client, err := core.New(config, core.Options{DebugImage: "busybox"})
	testkit.Must(t, err)
	defer client.Close()

	w.folder = t.TempDir()
	modules := builtins.Modules(builtins.Options{
		Client: client, LocalFiles: true, LocalCommands: true, HTTP: &http.Client{Transport: witnessed{witness: w}},
		Contexts: func() ([]string, string, error) { return []string{"a"}, "a", nil },
	})
	rt := runtime.New(runtime.Options{Modules: append(modules, runtime.Module{
		Builtins: []runtime.Builtin{{Name: "toggle", Fn: w.toggle}},
		Values: starlark.StringDict{
			"SHAPE": starlark.String("key"), "FAILING": starlark.False, "FOLDER": starlark.String(w.folder),
		},
	}), LookupEnv: func(string) (string, bool) { return "", false }})
	program, err := rt.Compile(runtime.Text("effect.star", fmt.Sprintf(`%s
def main():
    fn, given = %s, arguments(%s)
    toggle()
    _, err = catch(call, fn, given)
    toggle()
    if err:
        fail(err)`, prelude, expression, canaryCalls[name])))
	testkit.Must(t, err)
	ctx := core.WithActionHook(t.Context(), w.hook)
	if w.preview != nil {
		ctx = w.preview.In(ctx)
	}
	_, err = rt.Run(ctx, program, runtime.RunOptions{})
	return err
}

func TestEachBuiltinHasTheEffectThatItDeclares(t *testing.T) {
	t.Parallel()
	read := func(path string) string {
		content, err := os.ReadFile(path)
		testkit.Must(t, err)
		return string(content)
	}
	prelude, rbac := read("testdata/canaries/prelude.star"), read("../docs/rbac.md")
	c := newCanaries(rand.New(rand.NewPCG(1, 1)), read("testdata/canaries/cluster.yaml"))

	check := func(name, expression string, declared runtime.Effect) {
		t.Run(name, func(t *testing.T) {
			allowing, refusing := &witness{}, &witness{refuses: true}
			var err error
			synctest.Test(t, func(t *testing.T) { err = allowing.watch(t, c, prelude, name, expression) })
			switch mayChange := declared == runtime.Changes || declared == runtime.Publishes; {
			case declared == 0:
				t.Fatal("it declares no Effect")
			case err != nil && !slices.Contains(neverSucceed, name):
				t.Fatal(err)
			case len(allowing.seen) > 0 && len(allowing.told) == 0:
				t.Fatalf("it has changed %q without passing the gate", allowing.seen)
			case len(allowing.told) > 0 && !mayChange:
				t.Fatalf("it declares no change, and has made %q", allowing.told)
			case allowing.requests > 0 && declared == runtime.Computes:
				t.Fatal("it declares that it reaches nothing, and has made a request")
			case allowing.requests > 0 && name == expression && !strings.Contains(rbac, "`"+name+"`"):
				t.Fatal("it makes requests, and docs/rbac.md does not say which rights those need")
			case len(allowing.told) == 0:
				return
			}
			synctest.Test(t, func(t *testing.T) { err = refusing.watch(t, c, prelude, name, expression) })
			if !fault.Is(err, fault.Denied) || len(refusing.seen) > 0 {
				t.Errorf("after the hook's refusal it has changed %q, and ended with %v", refusing.seen, err)
			}
			synctest.Test(t, func(t *testing.T) {
				previewing := &witness{preview: preview.New()}
				err := previewing.watch(t, c, prelude, name, expression)
				report := previewing.preview.End(preview.Ending{})
				if changed := slices.Concat(previewing.seen, previewing.told); len(changed) > 0 {
					t.Errorf("in a preview it has changed %q", changed)
				}
				if len(report.Entries) == 0 && name != "lock" && name != "remember" {
					t.Errorf("a preview has listed nothing, and ended with %v", err)
				}
			})
		})
	}
	for _, module := range builtins.Modules(builtins.Options{}) {
		for _, builtin := range module.Builtins {
			name := strings.TrimPrefix(module.Name+"."+builtin.Name, ".")
			check(name, name, builtin.Effect)
		}
		for _, owner := range module.Types {
			for _, method := range owner.Methods {
				check(owner.Name+"."+method.Name, canaryReceivers[owner.Name]+"."+method.Name, method.Effect)
			}
		}
	}
}
