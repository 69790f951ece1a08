//go:build unix

package testkit

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/kstar-run/kstar/internal/sim"
)

const (
	bareImage   = "distroless"
	bareProgram = "/sleep" // all that it holds
)

// HostRunner runs simulated containers' commands as processes of this machine, in dir, so that the
// scripts that kstar sends meet a real shell. It isolates nothing.
func HostRunner(dir string) sim.Runner {
	return func(ctx context.Context, process sim.Process) (int, error) {
		if len(process.Argv) == 0 {
			return 0, errors.New("no command specified")
		}
		program := process.Argv[0]
		if process.Image == bareImage {
			if program != bareProgram {
				return 0, &exec.Error{Name: program, Err: exec.ErrNotFound}
			}
			program = "sleep"
		}
		if _, err := exec.LookPath(program); err != nil {
			return 0, err
		}
		cmd := exec.CommandContext(ctx, program, process.Argv[1:]...) //nolint:gosec // the test's own command
		cmd.Dir, cmd.Env = dir, append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}, process.Env...)
		cmd.Stdout, cmd.Stderr = process.Stdout, process.Stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // as runc does
		stdin, err := cmd.StdinPipe()
		if err != nil {
			return 0, err
		}
		if err := cmd.Start(); err != nil {
			return 0, err
		}
		group := -cmd.Process.Pid
		spare := context.AfterFunc(ctx, func() { _ = syscall.Kill(group, syscall.SIGKILL) }) // background children too
		go feed(stdin, process.Stdin)

		_ = cmd.Wait() // the state has all that matters
		if syscall.Kill(group, 0) != nil {
			spare() // the number may be given to another group
		}
		if status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
			return 128 + int(status.Signal()), nil
		}
		return cmd.ProcessState.ExitCode(), nil
	}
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
