//go:build linux

package testkit

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/kstar-run/kstar/internal/sim"
)

// RunOnHost returns a filter that runs commands as processes of this machine, with shell as their sh,
// so that the scripts that kstar sends meet a real one. They have dir as their folder and their TMPDIR,
// and the NAME=VALUE pairs in env among their variables. Little of their output fits into the socket.
func RunOnHost(t testing.TB, shell string, env ...string) (filter Filter, dir string) {
	program, err := exec.LookPath(shell)
	Must(t, err)
	bin, dir, tools := t.TempDir(), t.TempDir(), "sh"
	if shell == "busybox" {
		tools = "sh cat chmod dd env head mkdir mv rm stat tar tr wc"
	}
	for tool := range strings.FieldsSeq(tools) {
		Must(t, os.Symlink(program, filepath.Join(bin, tool)))
	}
	return func(w http.ResponseWriter, req *http.Request) bool {
		if !IsExec(req) || req.URL.Query().Get("container") != "main" {
			return false
		}
		if conn, isTLS := req.Context().Value(connKey{}).(*tls.Conn); isTLS {
			ShrinkBuffers(conn.NetConn())
		}
		return nil == sim.ServeExec(w, req, func(_ context.Context, process sim.Process) (int, error) {
			cmd := exec.CommandContext(t.Context(), "env", process.Argv...) //nolint:gosec // the test's own command
			cmd.Dir, cmd.Env = dir, append([]string{"PATH=" + bin + ":" + os.Getenv("PATH"), "TMPDIR=" + dir}, env...)
			cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // as runc does
			cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
			if process.Sizes != nil {
				return runOnTerminal(cmd, process)
			}
			cmd.Stdout, cmd.Stderr = stalling{process.Stdout, t}, stalling{process.Stderr, t}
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

// A stalling output is as containerd's, which neither reads nor closes a process's pipe once the client has gone.
type stalling struct {
	to io.Writer
	t  testing.TB
}

func (s stalling) Write(p []byte) (int, error) {
	n, err := s.to.Write(p)
	if err != nil {
		<-s.t.Context().Done()
	}
	return n, err
}

func runOnTerminal(cmd *exec.Cmd, process sim.Process) (int, error) {
	terminal, err := pty.Start(cmd)
	if err != nil {
		return 0, err
	}
	var using sync.Mutex
	go func() {
		for size := range process.Sizes {
			using.Lock()
			_ = pty.Setsize(terminal, &pty.Winsize{Cols: size.Width, Rows: size.Height}) // the command may have ended
			using.Unlock()
		}
	}()
	if process.Stdin != nil {
		go func() {
			_, _ = io.Copy(terminal, process.Stdin)
			_ = cmd.Process.Signal(syscall.SIGHUP) // the client has gone, or the command has
			_, _ = io.Copy(io.Discard, process.Stdin)
		}()
	}
	_, _ = io.Copy(process.Stdout, terminal) // it fails when the last process has closed the terminal
	_ = cmd.Wait()                           // its state says how it ended
	using.Lock()
	defer using.Unlock()
	terminal.Close()
	if status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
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
