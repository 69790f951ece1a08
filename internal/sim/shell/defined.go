package shell

import (
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// A Definition stands in for a program. It is a function, or else a shell script that gets the arguments.
type Definition struct {
	Script string
	Func   Func
}

// A Func is a program in Go. ctx ends when its process is killed.
type Func func(ctx context.Context, in Invocation) (exitCode int)

// An Invocation is one run of a [Func].
type Invocation struct {
	Argv           []string
	Env            map[string]string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Sleep lets time pass, and fails if the process is killed meanwhile.
	Sleep func(time.Duration) error
}

func (d *Definition) program(name string) program {
	return func(p *process, args []string) error {
		if d.Func == nil {
			p.standIn = true
			return p.interpret(d.Script, name, args, map[string]bool{})
		}
		env := map[string]string{}
		for name, variable := range p.variables {
			env[name] = variable.Str
		}
		return exitStatus(d.Func(p.ctx, Invocation{
			Argv: slices.Concat([]string{name}, args), Env: env, Stdin: p.stream(0), Stdout: p.stream(1), Stderr: p.stream(2),
			Sleep: p.sleep,
		}))
	}
}

// An unknownProgram is shared by all the processes of a command. It names the first that one of them has not found.
type unknownProgram = atomic.Pointer[string]

func remedyFor(name string) string {
	return fmt.Sprintf("define it with sim.program(%q, ...) in a test, or as a Program in a fixture", path.Base(name))
}

// checkHidden tells of a command that has run an unknown program, and does not show that in its code.
func (p *process) checkHidden(wasKilled bool) {
	if name := p.unknown.Load(); name != nil && p.status != exitNotFound && !wasKilled {
		p.machine.options.Warn(fmt.Sprintf(
			"the simulator has no program %s, and the command hid that behind the exit code %d",
			*name, p.status), false)
	}
}

// usualPrograms are those of BusyBox, coreutils and a small Debian that the simulator lacks.
var usualPrograms = strings.Fields(`
	arch awk base64 basename bash blkid bunzip2 bzip2 cal chgrp chown chroot cksum cmp comm
	curl dash dd df diff dirname dmesg du egrep expand expr fgrep find flock fold free getent getopt groups gunzip gzip
	hexdump install ip join killall less link ln logger lsof md5sum mkfifo mknod mktemp more mount nc netstat nice nl nohup
	nproc nslookup od paste patch perl pgrep pidof ping pkill printenv readlink realpath rev rmdir sed setsid sha1sum
	sha256sum sha512sum shuf split stat stty su sync tac tar timeout top tr truncate tty umount unexpand uniq unlink unzip
	uptime vi watch wget whoami xargs xz zcat`)

// noteAbsent warns when a script has asked for a program and been told no, where most images would have said yes.
func (p *process) noteAbsent(name string) {
	if !p.machine.options.Bare && slices.Contains(usualPrograms, name) {
		p.machine.options.Warn(fmt.Sprintf("a command looked for %s, which many images have and the simulator has not: %s",
			name, remedyFor(name)), true)
	}
}
