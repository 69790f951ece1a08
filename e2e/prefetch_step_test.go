package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
	"github.com/kstar-run/kstar/runtime"
)

const stepAfterACommand = `
lock("early")
def run(): print(pod.exec("bb", "echo ran >>runs; wc -l <runs").lines[0])
run()
_, err = catch(step, "outer", step, "inner", run)
print(err.kind if err else "done")
run()
`

func TestAStepIsNotedBesideTheLookupOfAKnownTarget(t *testing.T) {
	t.Parallel()
	for state, printed := range map[string]string{"done": "1\n2\ndone\n3\n", "open": "1\nforbidden\n2\n"} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			c := withPods(t)
			onlooker := connect(t, c, c.Config)
			awaitSteps := func(req *http.Request, state string) {
				testkit.Eventually(t, "both steps to be "+state, func() bool {
					lock, err := onlooker.GetLock(req.Context(), "", "early")
					return err == nil && len(lock.Steps) == 2 && lock.Steps[0].State == state && lock.Steps[1].State == state
				})
			}
			var lookups atomic.Int32
			client := connect(t, c, testkit.Gateway(t, c.Config, func(w http.ResponseWriter, req *http.Request) bool {
				if !strings.HasSuffix(req.URL.Path, "/pods/bb") {
					return false
				}
				switch lookups.Add(1) {
				case 2:
					awaitSteps(req, "unknown")
					if state == "open" {
						http.Error(w, "not now", http.StatusForbidden)
						return true
					}
				case 3:
					awaitSteps(req, state)
				}
				return false
			}))
			rt := runtime.New(runtime.Options{Modules: builtins.Modules(builtins.Options{Client: client})})
			program, err := rt.Compile(runtime.Text("ops.star", stepAfterACommand))
			testkit.Must(t, err)
			var stdout buffer
			_, err = rt.Run(bounded.Context(t), program, runtime.RunOptions{Stdout: &stdout})
			testkit.Must(t, err)
			wantEqual(t, stdout.String(), printed)
			wantEqual(t, fmt.Sprint(onlooker.Locks(t.Context(), "")), "[] <nil>")
		})
	}
}
