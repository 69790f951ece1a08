//go:build unix

package lifeline

import (
	"os"
	"os/exec"
	"syscall"
)

// startGuard starts a shell that leads the program's process group, and holds its input open too. The shell kills
// the group unless it gets a line. It needs no help for that, as the death of this process closes its own input.
func (f *Feeder) startGuard() {
	const script = `trap '' HUP INT TERM; read -r line || kill -9 0`
	guard := exec.Command("sh", "-c", script, "kstar-guard") //nolint:noctx // it must outlive any context
	guard.ExtraFiles, guard.SysProcAttr = []*os.File{f.toStdin}, &syscall.SysProcAttr{Setpgid: true}
	toGuard, err := guard.StdinPipe()
	if err == nil && guard.Start() == nil {
		f.guard, f.toGuard = guard, toGuard
		f.program.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: guard.Process.Pid}
	}
}
