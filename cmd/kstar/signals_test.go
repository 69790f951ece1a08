//go:build unix

package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// A process is a kstar whose output is read line by line.
type process struct {
	*exec.Cmd
	stdout io.ReadCloser
	lines  *bufio.Scanner
	stderr strings.Builder
}

func start(t *testing.T, code string, flags ...string) *process {
	return startProcess(t, exec.CommandContext(bounded.Context(t), "kstar", append([]string{"run", "-e", code}, flags...)...))
}

func startProcess(t *testing.T, cmd *exec.Cmd) *process {
	p := &process{Cmd: cmd}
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
	t.Parallel()
	p := start(t, `defer(sleep, "1h"); defer(print, "deferred"); defer(sleep, "1s"); print("started"); sleep("1h")`)
	for _, line := range []string{"started", "deferred"} {
		p.wantLine(t, line)
		testkit.Must(t, p.Process.Signal(os.Interrupt))
	}
	p.wantEnd(t, 130, "stopped by Ctrl-C at once")
}

func TestASignalAfterTheDeadlineEndsDeferredCalls(t *testing.T) {
	t.Parallel()
	var p *process
	testkit.WithEnoughTime(t, func(limit time.Duration) bool {
		p = start(t, `defer(sleep, "1h"); defer(print, "deferred"); defer(sleep, "1s"); print("started"); sleep("1h")`,
			"--deadline", limit.String())
		p.lines.Scan()
		if p.lines.Text() != "started" {
			p.Process.Kill()
			p.Wait()
		}
		return p.lines.Text() == "started"
	})
	p.wantLine(t, "deferred")
	testkit.Must(t, p.Process.Signal(syscall.SIGTERM))
	p.wantEnd(t, 143, "stopped by SIGTERM at once: deferred calls may not have finished")
}

// GNU timeout signals its child, and then the child's process group.
func TestSignalsThatComeTogetherCountAsOne(t *testing.T) {
	p := start(t, `on_failure(lambda err: [sleep("1s"), print("rolled back")]); defer(print, "deferred"); print("started"); sleep("1h")`)
	p.wantLine(t, "started")
	testkit.Must(t, p.Process.Signal(syscall.SIGTERM))
	testkit.Must(t, p.Process.Signal(syscall.SIGINT)) // the system merges two of one number that are both pending
	p.wantLine(t, "deferred")
	p.wantLine(t, "rolled back")
	p.Wait()
}

// rollback prints in each way that there is, and then leaves a file.
const rollback = `
def rollback():
    print("rolling back")
    log.info("rolling back")
    local.exec(["echo", "rolling back"], echo = True)
    fs.write("done", "")
defer(rollback)
fs.write("begun", "")
`

func TestAnOutputThatIsClosedOrUnreadDoesNotStopTheCleaningUp(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		code   string
		closed bool
		status int
	}{
		"print to a closed pipe":    {"while True: print('y')", true, 141},
		"only deferred calls print": {"", true, 141},
		"print to an unread pipe":   {"while True: print('y')", false, 124},
		"log to an unread pipe":     {"while True: log.info('y')", false, 124},
		"echo to an unread pipe":    {"local.exec(['yes'], echo = True)", false, 124},
		"a result that is not read": {"def main(): return 'y' * 1000000", false, 124},
		"a named pipe for stdin":    {"local.exec(['mkfifo', 'in']); local.exec(['cat'], stdin = fs.open('in'))", false, 124},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testkit.WithEnoughTime(t, func(deadline time.Duration) bool {
				reader, writer, err := os.Pipe()
				testkit.Must(t, err)
				defer reader.Close()
				defer writer.Close()
				if test.closed {
					reader.Close()
					deadline = time.Hour
				}
				cmd := exec.CommandContext(bounded.Context(t), "kstar", "run", "--deadline", deadline.String(), "-e", rollback+test.code)
				cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), writer, writer
				cmd.Run()
				if _, err := os.Stat(filepath.Join(cmd.Dir, "begun")); err != nil {
					return false
				}
				if _, err := os.Stat(filepath.Join(cmd.Dir, "done")); err != nil || cmd.ProcessState.ExitCode() != test.status {
					t.Errorf("got %s and %v, want the status %d after the whole rollback", cmd.ProcessState, err, test.status)
				}
				return true
			})
		})
	}
}

func TestAClosedPipeStillRunsDeferredCalls(t *testing.T) {
	p := start(t, "defer(log.info, 'deferred')\nwhile True: print('y')")
	p.wantLine(t, "y")
	p.stdout.Close()
	p.wantEnd(t, 141, "info: deferred")
}
