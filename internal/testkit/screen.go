//go:build unix

package testkit

import (
	"io"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/term"
)

// A Screen is a program in a pseudo-terminal of 40 rows and 200 columns.
type Screen struct {
	t                *testing.T
	cmd              *exec.Cmd
	keyboard, device *os.File
	modes            *term.State // before the program started

	mu          sync.Mutex
	all, unseen string
}

// StartOnScreen starts a program whose standard streams are a new terminal.
func StartOnScreen(t *testing.T, cmd *exec.Cmd) *Screen {
	t.Helper()
	keyboard, device, err := pty.Open()
	Must(t, err)
	s := &Screen{t: t, cmd: cmd, keyboard: keyboard, device: device}
	s.Resize(40, 200)
	s.modes = s.presentModes()
	cmd.Env, cmd.SysProcAttr = append(cmd.Environ(), "TERM=xterm"), &syscall.SysProcAttr{Setsid: true, Setctty: true}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = device, device, device
	Must(t, cmd.Start())
	var reading sync.WaitGroup
	reading.Go(func() { _, _ = io.Copy(s, keyboard) }) // it fails once the terminal is closed
	t.Cleanup(func() {
		_ = cmd.Wait() // the test's context has ended it, unless WantStatus has waited
		device.Close()
		reading.Wait()
		keyboard.Close()
		if t.Failed() {
			t.Logf("the rest of the screen: %q", s.unseen)
		}
	})
	return s
}

func (s *Screen) presentModes() *term.State {
	modes, err := term.GetState(int(s.keyboard.Fd()))
	Must(s.t, err)
	return modes
}

func (s *Screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all, s.unseen = s.all+string(p), s.unseen+string(p)
	return len(p), nil
}

// All returns what has appeared so far.
func (s *Screen) All() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.all
}

// Press types keys, and waits until each text has appeared, in order.
func (s *Screen) Press(keys string, texts ...string) {
	s.t.Helper()
	_, err := io.WriteString(s.keyboard, keys)
	Must(s.t, err)
	for _, text := range texts {
		Eventually(s.t, text, func() bool {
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

// AwaitRaw waits until the program has changed the terminal's modes.
func (s *Screen) AwaitRaw() {
	s.t.Helper()
	Eventually(s.t, "raw mode", func() bool { return !reflect.DeepEqual(s.presentModes(), s.modes) })
}

// Resize changes the size of the terminal.
func (s *Screen) Resize(rows, columns uint16) {
	Must(s.t, pty.Setsize(s.keyboard, &pty.Winsize{Rows: rows, Cols: columns}))
}

// Signal sends the program one.
func (s *Screen) Signal(signal os.Signal) { Must(s.t, s.cmd.Process.Signal(signal)) }

// WantStatus waits for the program, which must exit so, and leave the terminal as it found it.
func (s *Screen) WantStatus(want int) {
	s.t.Helper()
	if _ = s.cmd.Wait(); s.cmd.ProcessState.ExitCode() != want { // its state says more
		s.t.Errorf("got %s, want status %d", s.cmd.ProcessState, want)
	}
	if !reflect.DeepEqual(s.presentModes(), s.modes) {
		s.t.Error("the terminal has not been restored")
	}
}
