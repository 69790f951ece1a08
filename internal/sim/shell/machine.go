// Package shell is the inside of a simulated container: in-memory files, processes that are
// goroutines, a POSIX shell and a few basic programs.
//
// mvdan.cc/sh parses and expands. Its interpreter is not used, for two reasons. It reaches the host
// in places that no handler covers, such as command -v, pwd -P and process substitution, whereas
// this package has no way to the host at all. And its pipes are the operating system's, on which a
// waiting reader would keep a test's clock from moving.
package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	defaultPath  = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	maxProcesses = 1024
	mainPID      = 1
)

// Options describe a container. The functions are required, and are called with no lock held.
type Options struct {
	Hostname string
	// Env holds NAME=VALUE. A later name wins.
	Env []string
	// Dir is the working folder, which is made if need be. Empty means the root.
	Dir string
	UID int64
	// Bare leaves out the shell and the basic programs, as a distroless image does.
	Bare bool
	// ReadOnly makes all but the mounts so.
	ReadOnly bool
	// Mounts are files and folders by their absolute paths.
	Mounts map[string]*File
	// Target, if not nil, is the container whose first process shows as /proc/1.
	Target *Machine
	// Defined returns what stands in for a program, or nil.
	Defined func(program string) *Definition
	// Warn is told whenever a command asks for what is not imitated, or for an unknown program. That is harmless
	// if a real container may lack it too, and the command's code shows it.
	Warn func(message string, harmless bool)
	// Resting is called whenever a process begins to wait for time to pass.
	Resting func()
}

// A Machine is one run of a container. It is safe for concurrent use.
type Machine struct {
	options  Options
	root     *File
	lifetime context.Context //nolint:containedctx // processes outlive the commands that start them
	stop     context.CancelCauseFunc
	running  sync.WaitGroup

	mu        sync.Mutex // also guards each process's argv and traps
	processes map[int]*process
	lastPID   int
}

// NewMachine returns a container in which nothing runs yet.
func NewMachine(options Options) *Machine {
	options.Dir = path.Join("/", options.Dir)
	m := &Machine{options: options, processes: map[int]*process{}, lastPID: mainPID}
	m.lifetime, m.stop = context.WithCancelCause(context.Background())
	m.root = m.image()
	return m
}

// image returns the files with which the container starts.
func (m *Machine) image() *File {
	root := NewFolder()
	for _, folder := range []string{"/tmp", "/root", "/var/log", m.options.Dir} {
		root.Put(folder, NewFolder())
	}
	root.Put("/etc/hostname", NewFile(m.options.Hostname+"\n"))
	root.Put("/etc/passwd", NewFile("root:x:0:0:root:/root:/bin/sh\n"))
	root.Put("/dev/null", &File{mode: deviceMode, device: nullDevice})
	root.Put("/dev/zero", &File{mode: deviceMode, device: zeroDevice})
	if !m.options.Bare {
		for name, run := range basicPrograms() {
			root.Put("/bin/"+name, &File{mode: 0o755, program: run})
			root.Put("/usr/bin/"+name, &File{mode: 0o755, program: run})
		}
	}
	if m.options.ReadOnly {
		root.Protect()
	}
	for _, at := range slices.Sorted(maps.Keys(m.options.Mounts)) {
		root.Put(at, m.options.Mounts[at])
	}
	if target := m.options.Target; target != nil {
		root.Put("/proc/1/root", target.root)
	}
	return root
}

// Root returns the container's files.
func (m *Machine) Root() *File { return m.root }

// ErrInputCut is the error with which a command's Stdin has its process group killed before that can see an end.
var ErrInputCut = errors.New("the input broke off")

// A Command is a program to run in a container.
type Command struct {
	Argv []string
	// Env and Dir go over the container's.
	Env []string
	Dir string
	// Stdin may be nil. What the command leaves of it is read and dropped.
	Stdin io.Reader
	// Stdout and Stderr may fail, which the command does not notice.
	Stdout, Stderr io.Writer
	// UnderShell reports a program that cannot start as a shell does, with 126 or 127 and no error.
	UnderShell bool
	// Started, if not nil, is given the number of the command's process group.
	Started func(group int)
	// Func, if not nil, runs in the place of the program that Argv names.
	Func Func
}

// Exec runs a command, and returns its code when it has ended and no process holds its output.
// An error, which is worded as by a container runtime, means that it could not start.
func (m *Machine) Exec(command Command) (int, error) { return m.run(command, false) }

// RunMain runs the container's first process, with whose end all the others are killed.
func (m *Machine) RunMain(command Command) (int, error) {
	defer m.Kill()
	return m.run(command, true)
}

// Idle is RunMain for a program that the simulator does not have. It does nothing until it is
// asked to end, which takes it two seconds.
func (m *Machine) Idle(argv []string) int {
	defer m.Kill()
	p := m.newProcess(Command{})
	p.argv, p.traps[sigTERM] = argv, "exit"
	if m.admit(p, true) != nil {
		return sigKILL.status()
	}
	p.start(func() error {
		m.options.Resting()
		if _, err := p.awaitSignal(nil); err != nil {
			return err
		}
		return p.sleep(idleShutdown)
	})
	<-p.done
	return p.status
}

func (m *Machine) run(command Command, isMain bool) (int, error) {
	if len(command.Argv) == 0 {
		return 0, errors.New("no command specified")
	}
	p := m.newProcess(command)
	var outputs sync.WaitGroup
	for fd, w := range map[int]io.Writer{1: command.Stdout, 2: command.Stderr} {
		outputs.Add(1)
		p.fds[fd] = outputTo(w, outputs.Done)
	}
	group := make(chan int, 1)
	defer close(group)
	p.fds[0] = inputFrom(command.Stdin, func() {
		if number, started := <-group; started {
			m.Signal(number, "KILL")
		}
	})
	if command.Stdin != nil {
		time.Sleep(time.Millisecond) // on a test's clock, the input has then arrived whether or not it is read
	}

	program, err := p.find(command.Argv[0])
	if command.Func != nil {
		program, err = (&Definition{Func: command.Func}).program(command.Argv[0]), nil
	}
	if err != nil && !command.UnderShell {
		p.explainMissing(command.Argv[0], err)
		p.release()
		return 0, fmt.Errorf("exec: %q: %w", command.Argv[0], err)
	}
	if err := m.admit(p, isMain); err != nil {
		return 0, err
	}
	group <- p.group
	if command.Started != nil {
		command.Started(p.group)
	}
	p.start(func() error { return p.become(command.Argv, program, err) })
	<-p.done
	_, wasKilled := errors.AsType[signal](context.Cause(p.ctx))
	if isMain {
		m.Kill()
	}
	outputs.Wait()
	p.checkHidden(wasKilled)
	return p.status, nil
}

func (m *Machine) newProcess(command Command) *process {
	p := newProcess(m)
	p.dir = m.options.Dir
	p.dir = p.absolute(cmp.Or(command.Dir, "."))
	standard := []string{"PATH=" + defaultPath, "HOSTNAME=" + m.options.Hostname, "HOME=/root"}
	for _, pair := range slices.Concat(standard, m.options.Env, command.Env) {
		name, value, _ := strings.Cut(pair, "=")
		p.export(name, value)
	}
	return p
}

// admit gives a process its number. After an error it has been released.
func (m *Machine) admit(p *process, isMain bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.lifetime.Err() != nil || len(m.processes) == maxProcesses {
		p.release()
		if m.lifetime.Err() != nil {
			return errors.New("cannot exec in a stopped container")
		}
		return fmt.Errorf("can't fork: the container has %d processes", maxProcesses)
	}
	p.pid = mainPID
	if !isMain {
		m.lastPID++
		p.pid = m.lastPID
	}
	p.group = cmp.Or(p.group, p.pid)
	m.processes[p.pid] = p
	m.running.Add(1)
	return nil
}

// Has reports whether a program can be started.
func (m *Machine) Has(program string) bool {
	p := m.newProcess(Command{})
	defer p.release()
	_, err := p.find(program)
	return err == nil
}

// HasFolder reports whether a command could run in dir.
func (m *Machine) HasFolder(dir string) bool {
	folder, err := m.root.walk(m.resolve(dir))
	return err == nil && folder.isFolder()
}

// Terminate asks the first process to end. As in Linux, one without a trap for that goes on.
func (m *Machine) Terminate() { m.send(sigTERM, func(p *process) bool { return p.pid == mainPID }) }

// Signal sends the signal of that name to a process group, and reports whether it has any process.
func (m *Machine) Signal(group int, name string) bool {
	sig, err := parseSignal(name)
	return err == nil && m.send(sig, func(p *process) bool { return p.group == group })
}

// AfterStop has fn called when the container stops, unless the function that it returns is called first.
func (m *Machine) AfterStop(fn func()) (cancel func() bool) { return context.AfterFunc(m.lifetime, fn) }

// Kill ends every process, and lets no other start.
func (m *Machine) Kill() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stop(sigKILL)
}

// Stopped reports whether the container has been killed, or its first process has ended.
func (m *Machine) Stopped() bool { return m.lifetime.Err() != nil }

// Wait returns, once the container has stopped, when its last goroutine has ended.
func (m *Machine) Wait() { m.running.Wait() }
