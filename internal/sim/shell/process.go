package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"strings"
	"time"

	"mvdan.cc/sh/v3/expand"
)

// Work takes time, or a busy loop would keep a test's clock from ever reaching a timeout.
const (
	statementCost = 100 * time.Microsecond
	byteCost      = 2 * time.Nanosecond
	// timeSlice is how much of that a process owes before it pauses.
	timeSlice = 10 * time.Millisecond
	// tireless is how long a process works at full speed. Then its pauses grow, so that a loop that
	// never ends does not make a test's hours cost minutes.
	tireless = 20 * time.Second

	idleShutdown = 2 * time.Second
)

const (
	exitMisuse        = 2
	exitNotExecutable = 126
	exitNotFound      = 127
)

// A program is the code of a basic program or a builtin. Nil means code 0. An [exitStatus] is
// that code, and any other error is printed.
type program func(p *process, args []string) error

type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// notImitated is the error for what a real container might well do.
type notImitated string

func (n notImitated) Error() string { return "the simulator does not imitate " + string(n) }

// A process belongs to its own goroutine, but for what the machine's lock guards.
type process struct {
	machine    *Machine
	pid, group int
	argv       []string
	dir        string
	variables  map[string]expand.Variable
	fds        map[int]*descriptor
	standIn    bool // it runs the script of a defined program
	unknown    *unknownProgram
	debt, paid time.Duration // for its work

	ctx     context.Context //nolint:containedctx // it is the process's life, and its cause the signal
	kill    context.CancelCauseFunc
	traps   map[signal]string // an empty one ignores
	pending chan signal

	done   chan struct{}
	status int // of the last command, and once done is closed its own

	shellState
}

func newProcess(m *Machine) *process {
	p := &process{
		machine: m, variables: map[string]expand.Variable{}, fds: map[int]*descriptor{},
		traps: map[signal]string{}, pending: make(chan signal, len(signalNames)), done: make(chan struct{}),
		unknown: &unknownProgram{},
	}
	p.ctx, p.kill = context.WithCancelCause(m.lifetime)
	return p
}

// fork returns a copy of the process, with fds in place of its own. The caller must start it.
func (p *process) fork(fds map[int]*descriptor) (*process, error) {
	child := newProcess(p.machine)
	child.group, child.argv, child.dir, child.standIn, child.status = p.group, p.argv, p.dir, p.standIn, p.status
	child.variables, child.shellState, child.unknown = maps.Clone(p.variables), p.clone(), p.unknown
	for fd, d := range p.fds {
		if fds[fd] == nil {
			child.fds[fd] = d.share()
		}
	}
	maps.Copy(child.fds, fds)
	for sig, action := range p.traps {
		if action == "" {
			child.traps[sig] = ""
		}
	}
	return child, p.machine.admit(child, false)
}

// start runs body as the whole life of a process that has been admitted.
func (p *process) start(body func() error) {
	go func() {
		m := p.machine
		defer m.running.Done()
		time.Sleep(time.Duration(1 + p.pid%1000)) // on a test's clock, processes that start together run in one order
		p.settle(body())
		if action := p.traps[onExit]; action != "" && p.ctx.Err() == nil {
			p.settle(p.runTrap(action))
		}
		if sig, killed := errors.AsType[signal](context.Cause(p.ctx)); killed {
			p.status = sig.status()
		}
		m.mu.Lock()
		delete(m.processes, p.pid)
		m.mu.Unlock()
		p.release()
		close(p.done)
	}()
}

// settle takes the error that ends a process. One that is no jump is fatal, as in a script.
func (p *process) settle(err error) {
	if _, jumped := errors.AsType[jump](err); err != nil && !jumped && p.ctx.Err() == nil {
		p.complain(p.name, err)
		p.status = exitMisuse
	}
}

func (p *process) release() {
	p.kill(nil)
	for _, d := range p.fds {
		d.release()
	}
}

// await waits for a child, and takes its code.
func (p *process) await(child *process) error {
	select {
	case <-child.done:
		p.status = child.status
		return nil
	case <-p.ctx.Done():
		return context.Cause(p.ctx)
	}
}

// call runs a program in this process and sets the status. It returns only jumps and signals.
func (p *process) call(run program, argv []string) error {
	err := run(p, argv[1:])
	if p.ctx.Err() != nil {
		return context.Cause(p.ctx)
	}
	if _, jumped := errors.AsType[jump](err); jumped {
		return err
	}
	status, silent := errors.AsType[exitStatus](err)
	p.status = int(status)
	if err == nil || silent {
		return nil
	}
	p.complain(path.Base(argv[0]), err)
	p.status = 1
	if _, missing := errors.AsType[notImitated](err); missing {
		p.status = exitMisuse
	}
	return nil
}

func (p *process) complain(who string, err error) {
	if _, missing := errors.AsType[notImitated](err); missing {
		p.machine.options.Warn(who+": "+err.Error(), false)
	}
	_, _ = fmt.Fprintf(p.stream(2), "%s: %v\n", who, err) // there is nowhere else to say it
}

var errNotInPath = errors.New("executable file not found in $PATH")

// find returns the program that a command's first word names.
func (p *process) find(name string) (program, error) {
	// What stands in for a program is no part of the image, and has the basic ones wherever it runs.
	if basic := basicPrograms()[path.Base(name)]; basic != nil && p.standIn {
		return basic, nil
	}
	for _, defined := range []string{name, path.Base(name)} {
		if definition := p.machine.options.Defined(defined); definition != nil {
			return definition.program(name), nil
		}
	}
	at, err := p.locate(name)
	if err != nil {
		return nil, err
	}
	file, err := p.machine.root.walk(at)
	switch {
	case err != nil:
		return nil, err
	case !file.executable():
		return nil, errPermission
	case file.program != nil:
		return file.program, nil
	}
	return func(p *process, args []string) error { return runShell(p, append([]string{at}, args...)) }, nil
}

// locate returns the path of a program's file.
func (p *process) locate(name string) (string, error) {
	if strings.Contains(name, "/") {
		return p.absolute(name), nil
	}
	for folder := range strings.SplitSeq(p.variables["PATH"].Str, ":") {
		at := p.absolute(path.Join(folder, name))
		if file, err := p.machine.root.walk(at); err == nil && file.executable() {
			return at, nil
		}
	}
	return "", errNotInPath
}

// explainMissing says why find failed, and returns a shell's code for that.
func (p *process) explainMissing(name string, err error) int {
	if errors.Is(err, errPermission) {
		p.complain(name, err)
		return exitNotExecutable
	}
	if basicPrograms()[path.Base(name)] != nil {
		p.complain(name, errors.New("not found"))
		return exitNotFound
	}
	remedy := remedyFor(name)
	p.unknown.CompareAndSwap(nil, &name)
	p.machine.options.Warn(fmt.Sprintf("the simulator has no program %s: %s", name, remedy), true)
	p.complain(name, errors.New("not found in the simulator: "+remedy))
	return exitNotFound
}

// become is execve, given what find returned for argv. The process ends with it.
func (p *process) become(argv []string, run program, findErr error) error {
	if findErr != nil {
		p.status = p.explainMissing(argv[0], findErr)
		return jump{kind: exitShell}
	}
	maps.DeleteFunc(p.variables, func(_ string, v expand.Variable) bool { return !v.Exported || !v.Set })
	p.shellState = shellState{name: path.Base(argv[0]), depth: p.depth}
	p.machine.mu.Lock()
	p.argv = argv
	maps.DeleteFunc(p.traps, func(_ signal, action string) bool { return action != "" })
	p.machine.mu.Unlock()
	if err := p.call(run, argv); err != nil {
		return err
	}
	return jump{kind: exitShell}
}

func (p *process) exec(argv []string) error {
	run, err := p.find(argv[0])
	return p.become(argv, run, err)
}

func (p *process) absolute(name string) string {
	if name == "" {
		return "/\x00/\x00" // no file has that name, and none can be made
	}
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(p.dir, name)
}

func (p *process) sleep(duration time.Duration) error {
	p.machine.options.Resting()
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-p.ctx.Done():
		return context.Cause(p.ctx)
	}
}

// spend accounts for work, and returns the signal if the process has been killed.
func (p *process) spend(cost time.Duration) error {
	p.debt += cost
	if p.debt >= timeSlice {
		pause := timeSlice + max(p.paid-tireless, 0)/100
		p.debt, p.paid = 0, p.paid+pause
		return p.sleep(pause)
	}
	return context.Cause(p.ctx)
}

func (p *process) print(text string) error {
	_, err := io.WriteString(p.stream(1), text)
	return err
}
