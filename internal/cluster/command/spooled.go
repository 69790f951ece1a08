package command

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/capture"
	"github.com/kstar-run/kstar/internal/run"
)

// Start starts a command as a [Process], or joins the one that has that id if it is the same command.
func (c *Client) Start(ctx context.Context, request Request, id string) (*Process, error) {
	e, err := c.newExecution(ctx, request, "start")
	if err := cmp.Or(err, checkID(request.Target, id)); err != nil {
		return nil, err
	}
	e.Action.RunID, e.Action.LeavesTrace = id, true // a later run would join it
	runner := &starting{execution: e}
	if _, err := e.run(ctx, runner); err != nil {
		return nil, err
	}
	return runner.process, nil
}

var validID = regexp.MustCompile(`^[A-Za-z0-9._-]{1,63}$`)

func checkID(target lookup.Target, id string) error {
	if !validID.MatchString(id) {
		return fault.New(fault.Invalid, "id: %.80q is not 1 to 63 letters, digits, dots, dashes and underscores", id)
	}
	if _, isWorkload := target.Workload(); isWorkload {
		return fault.New(fault.Invalid, "%s could mean another pod next time, where the id would start a second run",
			target.Name).WithHint("name one pod")
	}
	return nil
}

// starting launches the command in a spool, and does not wait for it.
type starting struct {
	*execution
	process *Process
}

func (s *starting) Resolve(ctx context.Context) (lookup.ContainerInstance, error) {
	process, err := s.client.newProcess(ctx, &s.Request, s.Action.RunID)
	if err != nil {
		return lookup.ContainerInstance{}, err
	}
	s.process, process.what = process, s.What
	return process.container, nil
}

func (s *starting) Run(ctx context.Context) error {
	p, conn := s.process, s.process.newSpoolConn()
	defer conn.hangUp()
	if err := s.launch(ctx, conn); err != nil {
		return s.failure(ctx, err)
	}
	p.spool.Pin, s.Action.Joined = conn.spool.Pin, conn.joined
	p.readOnly = s.Request.ReadOnly && !conn.joined // whoever else started it has not said that it is read-only
	return nil
}

// launch starts the command, and notes whether it may be running even though that has failed.
func (s *starting) launch(ctx context.Context, conn *spoolConn) error {
	if err := s.Request.checkWrappable(); err != nil {
		return err
	}
	err := conn.launch(ctx, s.command())
	s.MayHaveRun = (conn.spool.Launched || conn.found) && !fault.Is(err, fault.Failed)
	if !s.MayHaveRun {
		return conn.abandon(ctx, err)
	}
	return err
}

func (s *starting) failure(ctx context.Context, err error) error {
	if s.MayHaveRun {
		return s.process.explainAfterLaunch(ctx, err)
	}
	return err
}

// resumable launches the command in a spool, collects its output and removes the spool, all on one
// connection unless that breaks. If its context ends, it kills the command, except that of a deferred call
// whose grace is over.
type resumable struct{ starting }

func (e *execution) newResumable() *resumable {
	e.Action.RunID, e.Action.LeavesTrace = "exec-"+rand.String(16), true // its spool
	return &resumable{starting: starting{execution: e}}
}

func (r *resumable) Run(ctx context.Context) error {
	began, conn := time.Now(), r.process.newSpoolConn()
	defer conn.hangUp()
	err := r.launch(ctx, conn)
	if !r.MayHaveRun {
		return err
	}
	if err == nil {
		err = conn.collect(ctx, r.Call)
	}
	r.Duration = time.Since(began)
	switch {
	case err == nil, errors.Is(err, errEnded): // a volume outlives its container
		conn.cleanUp(ctx, conn.discard)
	case errors.Is(context.Cause(ctx), run.ErrGraceOver): // half a rollback is worse than one that no one watches
		// The call that joins it is no hint, as this is rarely the first error of a run, and only that one's hint is shown.
		return fault.Interrupted(ctx, "waiting for %s, which has been left running: %s finds it again",
			r, r.process.joinCall(ctx))
	case ctx.Err() != nil:
		killed := false
		conn.cleanUp(ctx, func(ctx context.Context) error {
			if err := conn.kill(ctx); err != nil {
				return err
			}
			killed = true
			return conn.discard(ctx)
		})
		if killed {
			return fault.Interrupted(ctx, "waiting for %s, which has been ended", r)
		}
	}
	return r.failure(ctx, err)
}

// Wait returns the command's output from its start, and its code, as [Run] does. The Result is never nil.
func (p *Process) Wait(ctx context.Context, output capture.Options) (*Result, error) {
	action := effect.Effect{Name: "wait", RunID: p.ID, ReadOnly: true}
	call := NewCall(action, p.what, Request{Target: p.container.Target(), Output: output})
	call.MayHaveRun = true
	return Run(ctx, p.client.api, call, waiting{call: call, process: p})
}

// waiting collects the output of a command that has been launched.
type waiting struct {
	call    *Call
	process *Process
}

func (w waiting) Resolve(context.Context) (lookup.ContainerInstance, error) {
	return w.process.container, nil
}

func (w waiting) Run(ctx context.Context) error {
	conn := w.process.newSpoolConn()
	defer conn.hangUp()
	return w.process.explainAfterLaunch(ctx, conn.collect(ctx, w.call))
}
