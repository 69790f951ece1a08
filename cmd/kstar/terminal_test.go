//go:build unix

package main

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/kstar-run/kstar/internal/testkit"
)

// A screen is a prompt in a terminal.
type screen struct {
	t        *testing.T
	cmd      *exec.Cmd
	keyboard io.Writer
	mu       sync.Mutex
	unseen   string
}

func openPrompt(t *testing.T, home string) *screen {
	s := &screen{t: t, cmd: exec.CommandContext(t.Context(), "kstar", "repl", "--sim")}
	s.cmd.Env = append(os.Environ(), "TERM=xterm", "HOME="+home, "XDG_CACHE_HOME=")
	terminal, err := pty.StartWithSize(s.cmd, &pty.Winsize{Rows: 40, Cols: 200})
	testkit.Must(t, err)
	t.Cleanup(func() { terminal.Close() })
	s.keyboard = terminal
	go io.Copy(s, terminal)
	s.press("", ">>> ")
	return s
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unseen += string(p)
	return len(p), nil
}

// press types keys, and waits until each text has appeared, in order.
func (s *screen) press(keys string, texts ...string) {
	s.t.Helper()
	_, err := io.WriteString(s.keyboard, keys)
	testkit.Must(s.t, err)
	for _, text := range texts {
		testkit.Eventually(s.t, text, func() bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			_, rest, found := strings.Cut(s.unseen, text)
			if found {
				s.unseen = rest
			}
			return found
		})
	}
}

func (s *screen) wantStatus(want int) {
	s.t.Helper()
	if s.cmd.Wait(); s.cmd.ProcessState.ExitCode() != want {
		s.t.Errorf("got %s, want status %d", s.cmd.ProcessState, want)
	}
}

func TestThePromptInATerminal(t *testing.T) {
	t.Parallel()
	const ctrlC, ctrlD, up = "\x03", "\x04", "\x1b[A"
	home := t.TempDir()
	s := openPrompt(t, home)
	s.press("ps = [pod.status_\t(k8s.get('pod/web-0'))]; 6 * 7\r", "42", ">>> ")
	s.press("ps[0].object.spec.restartP\t\r", `"Always"`, ">>> ")
	s.press("kept = 5; print('sleep' + 'ing'); sleep('1h')\r", "sleeping")
	s.press(ctrlC, "stopped by Ctrl-C", ">>> ")
	s.press("abandoned("+ctrlC, "^C", ">>> ")
	s.press("confirm('Su' + 're?')\r", "Sure? [y/n] ")
	s.press("y\r", "True", ">>> ")
	s.press("\x1b[200~def f():\r\ta = 'x\ty'\r\r\treturn a\rprint(repr(f()))\rfail('bo' + 'om')\rkept = 0\r\x1b[201~\r",
		`"x\ty"`, "boom", ">>> ")
	s.press("repr([1, ])\x1b[D\x1b[D\x1b[200~2,\r3\x1b[201~\r", "[1, 2, 3]", ">>> ")
	s.press("kept = 0"+strings.Repeat(" + 1", 1100)+"\r", "the line was not taken", ">>> ")
	s.press("fail('bo' + 'om')\rkept = 0\r", "boom", ">>> ")
	s.press("defer(print, 'de' + 'ferred'); kept * 111\r", "555", ">>> ")
	s.press(ctrlD, "deferred")
	s.wantStatus(0)

	s = openPrompt(t, home)
	s.press(up+"\r", "undefined: kept", ">>> ")
	s.press("defer(print, 'de' + 'ferred'); 6 * 7\r", "42", ">>> ")
	testkit.Must(t, s.cmd.Process.Signal(syscall.SIGTERM))
	s.press("", "deferred")
	s.wantStatus(143)
}
