package command

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/fault"
)

// A spoolConn is one call's connection to a spool. It makes a new exec whenever one breaks.
type spoolConn struct {
	*Process
	spool          scripts.Spool
	stdout, stderr scripts.Outlet
	retry          *api.Retrier

	exec       *spoolExec       // nil between execs
	mayStage   bool             // the call is a launch
	staged     bool             // a greeting has said that there is a place for the input
	found      bool             // a greeting has said that the command has been started
	joined     bool             // it said so before this call had asked for a start
	outcome    containerOutcome // as last heard
	unanswered int              // execs in a row that the server ended with a status and no greeting
}

func (p *Process) newSpoolConn() *spoolConn {
	return &spoolConn{
		Process: p, spool: p.spool, retry: p.client.api.NewRetrier("the connection to " + p.container.String()),
		stdout: scripts.Outlet{To: io.Discard}, stderr: scripts.Outlet{To: io.Discard},
	}
}

// ask returns the spool's reply to a query, or the refusal with which it greets. It connects again
// for as long as the container may be running and the outage is short enough.
func (c *spoolConn) ask(ctx context.Context, query scripts.Query) (scripts.Reply, error) {
	for {
		before := c.received()
		reply, err := c.try(ctx, query)
		if err == nil && reply != scripts.Busy {
			c.retry.Progressed()
			return reply, nil
		}
		wasGreeted := c.exec != nil
		if wasGreeted && ctx.Err() == nil {
			c.exec.isParent = false // it is of no more use, and may never end by itself
		}
		c.hangUp()
		if c.received() > before {
			c.retry.Progressed()
		}
		switch {
		case err == nil:
			err = fault.New(fault.Unavailable, "another process is just starting it")
		case errors.Is(err, lookup.ErrNotRunning):
			return "", err
		case c.stdout.Err != nil || c.stderr.Err != nil:
			return "", errors.Join(c.stdout.Err, c.stderr.Err)
		case ctx.Err() == nil && !wasGreeted: // after a greeting, a new exec is quicker than a request that may hang too
			c.outcome = c.checkContainer(ctx)
			if c.outcome.unreachable {
				return "", c.ended(c.outcome.text)
			}
		}
		if err := c.retry.Pause(ctx, err); err != nil {
			return "", err
		}
		if c.mayStage && !c.spool.Launched { // a pod that has taken the name meanwhile would start the command too
			c.outcome = c.checkContainer(ctx)
			if c.outcome.unreachable {
				return "", c.ended(c.outcome.text)
			}
		}
	}
}

// received returns how much output has arrived. It may be called between queries.
func (c *spoolConn) received() int64 { return c.stdout.Received + c.stderr.Received }

func (c *spoolConn) try(ctx context.Context, query scripts.Query) (scripts.Reply, error) {
	if c.exec == nil {
		c.exec = c.dial(ctx)
		greeting, err := c.exec.await(ctx)
		if err != nil {
			c.awaitLateGreeting(ctx)
			return c.notGreeted(err)
		}
		c.retry.Connected(ctx)
		c.unanswered = 0
		switch greeting {
		case scripts.OK:
			c.staged = true
		case scripts.Found:
			c.found, c.joined = true, c.joined || !c.spool.Launched
		default:
			c.hangUp()
			return greeting, nil
		}
	}
	c.spool.Launched = c.spool.Launched || query.IsLaunch()
	stopSending := context.AfterFunc(ctx, c.exec.End)
	c.exec.Send(query)
	stopSending()
	reply, err := c.exec.await(ctx)
	c.exec.isParent = c.exec.isParent || err == nil && query.IsLaunch() && !c.joined
	if err == nil && c.spool.Launched {
		c.spool.Pin = cmp.Or(c.spool.Pin, c.exec.Run)
	}
	if err == nil && reply.EndsDialogue(query) {
		c.hangUp()
	}
	return reply, err
}

// awaitLateGreeting finds out whether an exec that ctx has interrupted makes a place for the input all the same.
// That must then be removed.
func (c *spoolConn) awaitLateGreeting(ctx context.Context) {
	if ctx.Err() == nil || !c.mayStage || c.staged {
		return
	}
	grace, stop := context.WithTimeout(context.WithoutCancel(ctx), c.client.api.Timing.AfterCancel)
	defer stop()
	greeting, _ := c.exec.await(grace) // without one, nothing is known to be there
	c.staged = greeting == scripts.OK
}

// notGreeted tells a container with no sh from a broken connection. A relay hides the runtime's words for that,
// so several execs in a row that succeed and say nothing count too.
func (c *spoolConn) notGreeted(err error) (scripts.Reply, error) {
	const enough = 5
	exec := c.exec
	c.hangUp()
	if exec.err != nil { // so the server has sent no status
		return "", err
	}
	c.unanswered++
	alwaysSilent := exec.reported.code == 0 && c.unanswered == enough && !c.spool.Launched
	if alwaysSilent || exec.reported.lacksShell(exec.Preamble()) {
		return "lacks sh", nil
	}
	return "", err
}

// hangUp is done with the exec, if there is one. The command does not notice.
//
// containerd 2 kills an exec's process when its connection ends. The one that has launched the command is its
// parent, and a container's first process may never reap an orphan. So that exec is left to end by itself,
// with the command or at the latest with the client.
func (c *spoolConn) hangUp() {
	switch {
	case c.exec == nil:
	case c.exec.isParent:
		c.exec.dismiss()
	default:
		c.exec.close()
	}
	c.exec = nil
}

// A spoolExec is one exec of the script that serves a spool.
type spoolExec struct {
	*scripts.Dialogue
	*backgroundExec
	timeout  time.Duration
	writes   atomic.Uint64 // counts starts and ends of Write, so it is odd while one is under way
	isParent bool          // of the command

	writing   chan struct{} // a lock for the rest; a wait for a mutex would stop a test's clock
	dismissed bool
	unwanted  int // how much has come since then
}

func (c *spoolConn) dial(ctx context.Context) *spoolExec {
	e := &spoolExec{
		Dialogue: c.spool.Open(&c.stdout, &c.stderr), timeout: c.client.api.Timing.Request, writing: make(chan struct{}, 1),
	}
	streams := wire.Streams{Stdin: e.Stdin, Stdout: e, Stderr: e.Stderr, Heartbeat: true}
	e.backgroundExec = c.client.execInBackground(ctx, c.container, e.Argv, streams, e.End)
	return e
}

func (e *spoolExec) Write(p []byte) (int, error) {
	e.writes.Add(1)
	defer e.writes.Add(1)
	e.writing <- struct{}{}
	defer func() { <-e.writing }()
	if !e.dismissed {
		return e.Stdout.Write(p)
	}
	const tooMuch = 1 << 20 // to fetch for nothing
	e.unwanted += len(p)
	if e.unwanted > tooMuch {
		return 0, io.ErrClosedPipe
	}
	return len(p), nil
}

// dismiss ends the script's input. When it returns, no more output is passed on.
func (e *spoolExec) dismiss() {
	e.writing <- struct{}{}
	e.dismissed = true
	<-e.writing
	e.End()
}

// await returns the next reply. It has a time limit of its own, as a proxy may answer pings for a node that is silent.
func (e *spoolExec) await(ctx context.Context) (scripts.Reply, error) {
	for {
		writes := e.writes.Load()
		select {
		case reply := <-e.Replies:
			return reply, nil
		case <-e.ended:
			switch {
			case len(e.Replies) > 0:
				return <-e.Replies, nil
			case e.err == nil:
				return "", fault.New(fault.Unavailable, "the exec ended early, and the server says %s", e.reported)
			case e.connected:
				return "", fault.New(fault.Unavailable, "%w", e.err)
			}
			return "", e.err
		case <-ctx.Done():
			return "", fault.Interrupted(ctx, "waiting for the container")
		case <-time.After(e.timeout):
			if writes%2 == 0 && e.writes.Load() == writes {
				return "", fault.New(fault.Unavailable, "the container did not answer for %s", e.timeout)
			}
		}
	}
}
