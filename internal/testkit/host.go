//go:build linux

package testkit

import (
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kstar-run/kstar/internal/sim"
)

// RunOnHost returns a filter that runs commands as processes of this machine, with shell as their sh,
// so that the scripts that kstar sends meet a real one. They have dir as their folder and their TMPDIR.
func RunOnHost(t testing.TB, shell string) (filter Filter, dir string) {
	program, err := exec.LookPath(shell)
	Must(t, err)
	bin, dir, tools := t.TempDir(), t.TempDir(), "sh"
	if shell == "busybox" {
		tools = "sh cat chmod dd head mkdir mv rm stat tar wc"
	}
	for tool := range strings.FieldsSeq(tools) {
		Must(t, os.Symlink(program, filepath.Join(bin, tool)))
	}
	return func(w http.ResponseWriter, req *http.Request) bool {
		if !IsExec(req) || req.URL.Query().Get("container") != "main" {
			return false
		}
		return nil == sim.ServeExec(w, req, func(_ context.Context, process sim.Process) (int, error) {
			cmd := exec.CommandContext(t.Context(), "env", process.Argv...) //nolint:gosec // the test's own command
			cmd.Dir, cmd.Env = dir, []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "TMPDIR=" + dir}
			cmd.Stdout, cmd.Stderr = process.Stdout, process.Stderr
			cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // as runc does
			cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
			stdin, err := cmd.StdinPipe()
			if err != nil {
				return 0, err
			}
			go feed(stdin, process.Stdin)
			if err := cmd.Run(); cmd.ProcessState == nil {
				return 0, err
			}
			return max(cmd.ProcessState.ExitCode(), 0), nil
		})
	}, dir
}

// feed copies input, which may be nil, to a process. It ends with the connection at the latest.
func feed(process io.WriteCloser, input io.Reader) {
	if input == nil {
		process.Close()
		return
	}
	_, _ = io.Copy(process, input)
	process.Close()
	_, _ = io.Copy(io.Discard, input) // an unread stream would block the server's reader for good
}
