package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/proctree"
	"github.com/kstar-run/kstar/internal/local/tty"
)

// findProgram returns the local command that argv is, or nil if that is empty.
func findProgram(argv []string) (*exec.Cmd, error) {
	if len(argv) == 0 {
		return nil, nil //nolint:nilnil // there need be none
	}
	if _, err := exec.LookPath(argv[0]); err != nil {
		return nil, notStarted(err)
	}
	return exec.Command(argv[0], argv[1:]...), nil //nolint:gosec,noctx // the user's own, which signals end
}

// A startFailure is why a local program could not be started, with a shell's status for that.
type startFailure struct {
	error
	status int
}

func (f startFailure) Unwrap() error { return f.error }
func (f startFailure) ExitCode() int { return f.status }

func notStarted(err error) error {
	status := 126
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		status = 127
	}
	return startFailure{status: status, error: fault.New(fault.Exit, "the command was not run: %w", err).
		WithHint("no shell reads it: for one, write sh -c 'COMMAND'")}
}

// commandGrace is how long a program has between SIGTERM and SIGKILL.
const commandGrace = 30 * time.Second

// runInForeground lends a program kstar's input and outputs, and returns its status once it has ended.
func runInForeground(program *exec.Cmd, variable string) error {
	program.Stdin, program.Stdout, program.Stderr = os.Stdin, os.Stdout, os.Stderr
	program.Env = append(program.Environ(), variable)
	signals := make(chan os.Signal, 1)
	for _, caught := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(caught) { // so that the program inherits that, as from nohup
			signal.Notify(signals, caught)
		}
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // which a warning to a closed stderr would raise
	defer signal.Stop(signals)
	if err := program.Start(); err != nil {
		return notStarted(err)
	}
	err := awaitProgram(program, signals)
	if program.ProcessState == nil {
		return fault.New(fault.Lost, "the outcome of the command is unknown: %w", err)
	}
	if status, ok := program.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exitStatus(exitSignal + int(status.Signal()))
	}
	return exitStatus(program.ProcessState.ExitCode())
}

// awaitProgram leaves SIGINT to the program, as psql only cancels a query at that. Any other signal ends the program
// and all that it has started, since a shell does not pass one on.
func awaitProgram(program *exec.Cmd, signals <-chan os.Signal) (err error) {
	exited := make(chan error)
	go func(to chan<- error) { to <- program.Wait() }(exited)
	patience, losePatience := context.WithCancel(context.Background())
	defer losePatience()
	var ending <-chan struct{} // set while the program's processes are being ended
	var stoppedAt time.Time
	for exited != nil || ending != nil {
		select {
		case err = <-exited:
			exited = nil
		case <-ending:
			ending = nil
		case received := <-signals:
			switch {
			case received == os.Interrupt:
				if !tty.IsInForeground() { // where it has had the same Ctrl-C
					_ = program.Process.Signal(received) // it has just ended
				}
			case stoppedAt.IsZero():
				stoppedAt, ending = time.Now(), endTree(proctree.Tree{PID: program.Process.Pid, Hurry: patience.Done()})
			case received == syscall.SIGTERM && time.Since(stoppedAt) > signalBurst:
				losePatience()
			}
		}
	}
	return err
}

// endTree begins to end a program's processes, and returns a channel that is closed when they have.
func endTree(tree proctree.Tree) <-chan struct{} {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = tree.End(commandGrace) // the program's status tells
	}()
	return ended
}
