package sim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/local/pipe"
	"github.com/kstar-run/kstar/internal/sim/shell"
	"github.com/kstar-run/kstar/internal/sim/standin"
)

// An execution is one exec request in a running container.
type execution struct {
	upgraded
	pod       key
	container string
	machine   *shell.Machine
	spools    *standin.Spools
	replays   bool // the pod's commands are a recording's, so its files and programs are not here
}

func (e *execution) HasFolder(dir string) bool { return e.replays || e.machine.HasFolder(dir) }

func (c *Cluster) serveExec(w http.ResponseWriter, r call) error {
	if r.URL.Query().Get("tty") == "true" {
		return notImitated("terminals")
	}
	c.mu.Lock()
	spec, latest, err := c.runOf(r.key(), r.URL.Query().Get("container"))
	replays := c.originOf(r.key()) == recorded
	if err == nil && replays {
		err = c.checkRecorded(r.key(), spec.Name, r.URL.Query()["command"])
	}
	c.mu.Unlock()
	if err == nil { // only now, so that a probe for a container that cannot exist uses up no fault
		err = c.refuse(r)
	}
	if err != nil {
		return err
	}
	if latest == nil || latest.machine.Stopped() {
		// These are the kubelet's words.
		http.Error(w, fmt.Sprintf("container not found (%q)", spec.Name), http.StatusInternalServerError)
		return nil
	}
	e := &execution{
		upgraded: upgraded{ResponseWriter: w, cluster: c}, pod: r.key(), container: spec.Name, machine: latest.machine,
		spools: &latest.spools, replays: replays,
	}
	defer e.release()
	return ServeExec(e, r.Request, e.run)
}

// checkRecorded refuses a command whose request already shows that the recording has no answer. That gives the
// client an error, where later there could only be an exit code. The caller holds the lock.
func (c *Cluster) checkRecorded(pod key, container string, argv []string) error {
	q := replayQuery{pod: pod, container: container, argv: argv, envIsNotKnown: true}
	if wrapped := standin.ParseRun(argv); wrapped != nil {
		q.argv, q.workdir = wrapped.Argv, wrapped.Workdir
	}
	if standin.IsOwn(q.argv) {
		return nil
	}
	_, err := c.answersTo(q)
	return err
}

// run is the [Runner]. A command outlives its connection.
func (e *execution) run(_ context.Context, p Process) (code int, err error) {
	command := shell.Command{Argv: p.Argv, Stdin: p.Stdin, Stdout: p.Stdout, Stderr: p.Stderr}
	switch wrapped, spool := standin.ParseRun(p.Argv), standin.ParseSpool(p.Argv); {
	case wrapped != nil && standin.IsClose(wrapped.Argv), standin.IsClose(p.Argv):
		e.machine.Terminate()
		if wrapped != nil {
			code = wrapped.Answer(p.Stdin, p.Stdout, p.Stderr, func([]string, io.Reader) (int, bool) { return 0, true })
		}
	case wrapped == nil && spool == nil && !standin.IsShell(p.Argv):
		code, err = e.exec(command, p.Argv)
	case !e.machine.Has("sh"):
		code, err = e.machine.Exec(command)
	case wrapped != nil && e.hadNoShell(wrapped):
		err = errors.New(`exec: "sh": executable file not found in $PATH`)
	case spool != nil:
		e.serveSpool(spool, p)
	case wrapped == nil:
		code = e.serveShell(p)
	default:
		code = e.answer(wrapped, p)
	}
	if err != nil {
		err = fmt.Errorf("failed to exec in container: OCI runtime exec failed: exec failed: unable to start "+
			"container process: %w", err)
	}
	return code, err
}

// hadNoShell reports whether a recording answers a script with the lack of sh, which the wrapper would need too.
func (e *execution) hadNoShell(wrapped *standin.Run) bool {
	e.cluster.mu.Lock()
	defer e.cluster.mu.Unlock()
	q := replayQuery{pod: e.pod, container: e.container, argv: wrapped.Argv, workdir: wrapped.Workdir, envIsNotKnown: true}
	return wrapped.Argv[0] == "sh" && !standin.IsOwn(wrapped.Argv) && e.cluster.failureToExecute(q) != nil
}

// answer does as the wrapper does, and returns its code.
func (e *execution) answer(wrapped *standin.Run, p Process) int {
	if !e.HasFolder(wrapped.Workdir) {
		return wrapped.Refuse(p.Stderr, scripts.BadWorkdir)
	}
	return wrapped.Answer(p.Stdin, p.Stdout, p.Stderr, func(env []string, stdin io.Reader) (int, bool) {
		if t := standin.ParseTransfer(wrapped.Argv); t != nil {
			return e.transfer(t, Process{Stdin: stdin, Stdout: p.Stdout, Stderr: p.Stderr}), !e.machine.Stopped()
		}
		command := underWrapper(wrapped, env, stdin)
		command.Stdout, command.Stderr = p.Stdout, p.Stderr
		code, err := e.exec(command, wrapped.Argv)
		if err != nil || e.machine.Stopped() {
			return exitKilled, false
		}
		return code, true
	})
}

// serveShell does as a session's shell does, and returns its code.
func (e *execution) serveShell(p Process) int {
	input := pipe.From(p.Stdin)
	defer input.End()
	defer e.machine.AfterStop(input.End)()
	input.Start()
	standin.ServeShell(p.Argv, input, p.Stdout, p.Stderr, func(request *standin.Run, stdin io.Reader) bool {
		if e.replays || e.machine.Has(request.Argv[0]) {
			e.answer(request, Process{Stdin: stdin, Stdout: p.Stdout, Stderr: p.Stderr})
		} else {
			request.Decline(stdin, p.Stderr)
		}
		return !e.machine.Stopped()
	})
	if e.machine.Stopped() {
		return exitKilled
	}
	return 0
}

// underWrapper returns the command that one of kstar's scripts would run, less its outputs.
func underWrapper(request *standin.Run, env []string, stdin io.Reader) shell.Command {
	command := shell.Command{Argv: request.Argv, Env: env, Dir: request.Workdir, Stdin: stdin, UnderShell: true}
	if command.Argv[0] == "sh" { // whatever env makes of PATH
		command.Argv = slices.Concat([]string{"/bin/sh"}, command.Argv[1:])
	}
	return command
}

const (
	exitNotFound = 127
	exitKilled   = 137
)

// exec runs and records a command, whose argv is as the caller gave it, under any fault that waits for it.
func (e *execution) exec(command shell.Command, argv []string) (int, error) {
	ended, willBeCut := e.underCut(argv)
	defer ended()
	e.cluster.mu.Lock()
	var err error
	if !command.UnderShell {
		err = e.cluster.failureToExecute(e.replayQuery(command, argv, willBeCut))
	}
	record := e.prepare(&command, argv, willBeCut)
	e.cluster.mu.Unlock()
	if err != nil {
		record.finish(exitNotFound)
		return 0, err
	}
	return record.run(e.machine, command)
}

// prepare notes the start of a command, and has a recording answer it if one is to. The caller holds the lock.
func (e *execution) prepare(command *shell.Command, argv []string, willBeCut bool) *commandRecord {
	command.Func = e.cluster.replayOf(e.replayQuery(*command, argv, willBeCut), e.cut)
	return e.cluster.record(e.pod, e.container, argv, command.Env, false)
}

func (e *execution) replayQuery(command shell.Command, argv []string, willBeCut bool) replayQuery {
	return replayQuery{
		pod: e.pod, container: e.container, argv: argv, env: variablesIn(command.Env), workdir: command.Dir,
		willBeCut: willBeCut,
	}
}

// underCut sets off the fault that waits for a command, if one does. Call ended before its code is sent.
func (e *execution) underCut(argv []string) (ended func(), willBeCut bool) {
	timer, strike := e.scheduleCut(argv)
	if timer == nil {
		return func() {}, false
	}
	return func() {
		timer.Stop()
		strike()
	}, true
}

// scheduleCut returns the timer of the cut that strikes a command, or nil if none does. strike cuts at once.
func (e *execution) scheduleCut(argv []string) (_ *time.Timer, strike func()) {
	cut := e.cluster.takeCut(e.pod, argv)
	if cut == nil {
		return nil, nil
	}
	strike = sync.OnceFunc(func() {
		if cut.onStrike != nil {
			cut.onStrike()
		}
		e.cut()
	})
	if cut.After == 0 {
		strike()
	}
	return time.AfterFunc(cut.After, strike), strike
}

// A spoolVisit is a connection to the spools of a container. It is their [standin.Container].
type spoolVisit struct {
	*execution
	request *standin.SpoolRequest
	timer   *time.Timer // of a cut
}

func (e *execution) serveSpool(request *standin.SpoolRequest, p Process) {
	v := &spoolVisit{execution: e, request: request}
	defer e.machine.AfterStop(e.cut)()
	e.spools.Serve(request, v, p.Stdin, p.Stdout)
	if v.timer != nil {
		v.timer.Stop()
	}
}

func (v *spoolVisit) Start(
	env []string, stdin io.Reader, stdout, stderr io.Writer, ended func(code int),
) (signal func(name string) bool) {
	var group atomic.Int64
	command := underWrapper(&v.request.Run, env, stdin)
	command.Stdout, command.Stderr, command.Started = stdout, stderr, func(id int) { group.Store(int64(id)) }
	v.cluster.mu.Lock()
	defer v.cluster.mu.Unlock()
	record := v.prepare(&command, v.request.Argv, false)
	v.cluster.spawn(func() {
		if code, err := record.run(v.machine, command); err == nil && !v.machine.Stopped() {
			ended(code)
		}
	})
	return func(name string) bool { return v.machine.Signal(int(group.Load()), name) }
}

func (v *spoolVisit) Attend(argv []string) (beforeCode func()) {
	timer, strike := v.scheduleCut(argv)
	if timer == nil {
		return func() {}
	}
	v.timer = timer
	return strike
}
