package sim

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/pipe"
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
}

func (c *Cluster) serveExec(w http.ResponseWriter, r call) error {
	if r.URL.Query().Get("tty") == "true" {
		return notImitated("terminals")
	}
	c.mu.Lock()
	spec, latest, err := c.runOf(r.key(), r.URL.Query().Get("container"))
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
		spools: &latest.spools,
	}
	defer e.release()
	return ServeExec(e, r.Request, e.run)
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

// answer does as the wrapper does, and returns its code.
func (e *execution) answer(wrapped *standin.Run, p Process) int {
	if !e.machine.HasFolder(wrapped.Workdir) {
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
		if e.machine.Has(request.Argv[0]) {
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
	c := e.cluster
	c.mu.Lock()
	record := c.record(e.pod, e.container, argv, false)
	c.mu.Unlock()
	defer e.underCut(argv)()
	return record.run(e.machine, command)
}

// underCut sets off the fault that waits for a command, if one does. Call ended before its code is sent.
func (e *execution) underCut(argv []string) (ended func()) {
	e.cluster.mu.Lock()
	cut := e.cluster.takeCut(e.pod, argv)
	e.cluster.mu.Unlock()
	if cut == nil {
		return func() {}
	}
	timer := e.schedule(cut)
	return func() {
		timer.Stop()
		e.cut()
	}
}

func (e *execution) schedule(cut *Cut) *time.Timer {
	if cut.After == 0 {
		e.cut()
	}
	return time.AfterFunc(cut.After, e.cut)
}
