//go:build unix

package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"github.com/kstar-run/kstar/internal/testkit"
)

// A process is a kstar whose output is read line by line.
type process struct {
	*exec.Cmd
	stdout io.ReadCloser
	lines  *bufio.Scanner
	stderr strings.Builder
}

func start(t *testing.T, code string) *process {
	p := &process{Cmd: exec.CommandContext(t.Context(), "kstar", "run", "-e", code)}
	var err error
	p.stdout, err = p.StdoutPipe()
	testkit.Must(t, err)
	p.lines, p.Stderr = bufio.NewScanner(p.stdout), &p.stderr
	testkit.Must(t, p.Start())
	return p
}

func (p *process) wantLine(t *testing.T, want string) {
	t.Helper()
	if p.lines.Scan(); p.lines.Text() != want {
		t.Fatalf("got the line %q, want %q", p.lines.Text(), want)
	}
}

func (p *process) wantEnd(t *testing.T, status int, stderr string) {
	t.Helper()
	if p.Wait(); p.ProcessState.ExitCode() != status || !strings.Contains(p.stderr.String(), stderr) {
		t.Errorf("got %s and %q, want status %d and %q", p.ProcessState, &p.stderr, status, stderr)
	}
}

func TestASignalStopsTheScriptAndDeferredCallsRun(t *testing.T) {
	// If the tests run under nohup, a child would inherit that unless this process has a handler.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	defer signal.Reset(syscall.SIGHUP)
	for sent, status := range map[os.Signal]int{os.Interrupt: 130, syscall.SIGTERM: 143, syscall.SIGHUP: 129} {
		p := start(t, `defer(print, "deferred"); print("started"); catch(sleep, "1h"); print("went on")`)
		p.wantLine(t, "started")
		testkit.Must(t, p.Process.Signal(sent))
		p.wantLine(t, "deferred")
		p.wantEnd(t, status, "error: stopped by")
	}
}

func TestASecondSignalEndsDeferredCalls(t *testing.T) {
	p := start(t, `defer(sleep, "1h"); defer(print, "deferred"); print("started"); sleep("1h")`)
	for _, line := range []string{"started", "deferred"} {
		p.wantLine(t, line)
		testkit.Must(t, p.Process.Signal(os.Interrupt))
	}
	p.wantEnd(t, 130, "Ctrl-C again")
}

func TestAClosedPipeStillRunsDeferredCalls(t *testing.T) {
	p := start(t, "defer(log.info, 'deferred')\nwhile True: print('y')")
	p.wantLine(t, "y")
	p.stdout.Close()
	p.wantEnd(t, 141, "info: deferred")
}
