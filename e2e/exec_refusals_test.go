//go:build !e2e

package e2e

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// asWindows imitates a container whose only program is more, and whose runtime refuses any other with complaint.
func asWindows(complaint string) testkit.Filter {
	return func(w http.ResponseWriter, req *http.Request) bool {
		if !testkit.IsExec(req) || req.URL.Query().Get("container") != "main" {
			return false
		}
		return nil == sim.ServeExec(w, req, func(_ context.Context, process sim.Process) (int, error) {
			if process.Argv[0] != "more" {
				return 0, errors.New(`failed to exec in container: failed to start exec "1a": ` + complaint)
			}
			_, err := io.Copy(process.Stdout, process.Stdin)
			return 0, err
		})
	}
}

func TestAWindowsContainerIsOneWithoutSh(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ spec, complaint string }{
		"by its spec":     {"os: {name: windows},", "Das System kann die angegebene Datei nicht finden."},
		"by its runtime":  {"", "hcs::System::CreateProcess 2b: The system cannot find the file specified.: unknown"},
		"in any language": {"", "hcs::System::CreateProcess 2b: Das System kann die angegebene Datei nicht finden."},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t)
			c.Create(`{apiVersion: v1, kind: Pod, metadata: {name: bb},
				spec: {%s containers: [{name: main, image: "$IMAGE", command: [sleep, "86400"]}]}}`, test.spec)
			c.AwaitReady("bb")
			client, log := connectWithLog(t, c, testkit.Gateway(t, c.Config, asWindows(test.complaint)))
			more := []string{"more"}

			result, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{Command: more, Stdin: strings.NewReader("in")})
			testkit.Must(t, err)
			wantEqual(t, result.Stdout, "in")
			log.await(t, "runs unverified")

			_, err = client.Exec(bounded.Context(t), bb, core.ExecOptions{Script: "more"})
			wantError(t, err, core.KindExit, "pass argv")
			_, err = client.Exec(bounded.Context(t), bb, core.ExecOptions{Command: more, Workdir: "/"})
			wantError(t, err, core.KindFailed, "was not run")
			_, err = client.Exec(bounded.Context(t), bb, core.ExecOptions{Command: more, Resumable: true})
			wantError(t, err, core.KindFailed, "has no sh")
			_, err = client.Session(bounded.Context(t), bb, core.SessionOptions{})
			wantError(t, err, core.KindFailed, "needs sh")
		})
	}
}

func TestAWebhookThatDeniesStdinAllowsVerifiedCommandsWithoutIt(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	client := connect(t, c, testkit.Gateway(t, c.Config, func(w http.ResponseWriter, req *http.Request) bool {
		if !testkit.IsExec(req) || req.URL.Query().Get("stdin") != "true" {
			return false
		}
		w.WriteHeader(http.StatusForbidden)
		io.WriteString(w, `{"kind": "Status", "message": "admission webhook \"exec.example\" denied the request: no stdin"}`)
		return true
	}))
	result, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{Script: "pwd", Workdir: "/tmp"})
	testkit.Must(t, err)
	wantEqual(t, result.Stdout, "/tmp\n")
	wantEqual(t, result.Verified, true)
	_, err = client.Exec(bounded.Context(t), bb, core.ExecOptions{Script: "cat", Stdin: strings.NewReader("in")})
	wantError(t, err, core.KindForbidden, "no stdin")
}
