package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/kstar-run/kstar/internal/remote"
)

// A link is one call's way to a spool, over as many connections as that takes.
type link struct {
	*Process
	spool          remote.Spool
	stdout, stderr remote.Outlet
	retry          *retrier
	conn           *spoolConn // nil between connections
	staged         bool       // a greeting said that there is a place for the input
	found          bool       // a greeting said that the command has been started
	joined         bool       // and did so before this call had asked for that
	fate           fate       // as last heard
	unanswered     int        // connections in a row that the server ended with a status and no greeting
}

func (p *Process) newLink() *link {
	return &link{
		Process: p, spool: p.spool, retry: p.client.newRetrier(fmt.Sprintf("the link to %s/%s", p.place.pod, p.place.container)),
		stdout: remote.Outlet{To: io.Discard}, stderr: remote.Outlet{To: io.Discard},
	}
}

// ask returns the spool's reply to a query, or the refusal with which it greets. It connects again
// for as long as the container may be running and the outage is short enough.
func (l *link) ask(ctx context.Context, query remote.Query) (remote.Reply, error) {
	for {
		before := l.received()
		reply, err := l.try(ctx, query)
		if err == nil && reply != remote.Busy {
			l.retry.progressed()
			return reply, nil
		}
		wasGreeted := l.conn != nil
		if l.hangUp(); l.received() > before {
			l.retry.progressed()
		}
		switch {
		case err == nil:
			err = errorf(KindUnavailable, "another process is just starting it")
		case l.stdout.Err != nil || l.stderr.Err != nil:
			return "", errors.Join(l.stdout.Err, l.stderr.Err)
		case ctx.Err() == nil && !wasGreeted: // a new connection is quicker than a request on one that may be silent too
			if l.fate = l.inquire(ctx); l.fate.unreachable {
				return "", l.ended(l.fate.text)
			}
		}
		if err := l.retry.pause(ctx, err); err != nil {
			return "", err
		}
	}
}

// received may be called between queries.
func (l *link) received() int64 { return l.stdout.Received + l.stderr.Received }

func (l *link) try(ctx context.Context, query remote.Query) (remote.Reply, error) {
	if l.conn == nil {
		l.conn = l.dial(ctx)
		greeting, err := l.conn.await(ctx)
		if err != nil {
			return l.notGreeted(err)
		}
		l.retry.connected(ctx)
		l.joined = l.joined || greeting == remote.Found && !l.spool.Launched
		l.unanswered, l.staged, l.found = 0, l.staged || greeting == remote.OK, l.found || greeting == remote.Found
		if greeting != remote.OK && greeting != remote.Found {
			l.hangUp()
			return greeting, nil
		}
	}
	l.spool.Launched = l.spool.Launched || query.IsLaunch()
	l.conn.Send(query)
	reply, err := l.conn.await(ctx)
	if err == nil && l.spool.Launched {
		l.spool.Pin = cmp.Or(l.spool.Pin, l.conn.Run)
	}
	if err == nil && reply.EndsDialogue(query) {
		l.hangUp()
	}
	return reply, err
}

// notGreeted tells a container with no sh from a fault. A relay hides the runtime's word for that.
func (l *link) notGreeted(err error) (remote.Reply, error) {
	const enough = 5
	conn := l.conn
	if l.hangUp(); conn.claim != nil {
		if l.unanswered++; conn.claim.notExecutable("sh", conn.Preamble()) != 0 || conn.claim.code == 0 && l.unanswered == enough && !l.spool.Launched {
			return "lacks sh", nil
		}
	}
	return "", err
}

// hangUp ends the connection, if there is one. The command does not notice.
func (l *link) hangUp() {
	if l.conn != nil {
		l.conn.stop()
		<-l.conn.done
		l.conn = nil
	}
}

// A spoolConn is one exec of the script that serves a spool.
type spoolConn struct {
	*remote.Dialogue
	patience time.Duration
	stop     context.CancelFunc
	writes   atomic.Uint64 // counts starts and ends of Write, so it is odd while one is under way

	done  chan struct{}
	err   error  // set before done is closed
	claim *claim // likewise, if the server sent a status
}

func (l *link) dial(ctx context.Context) *spoolConn {
	conn := &spoolConn{Dialogue: l.spool.Open(&l.stdout, &l.stderr), patience: l.client.timing.request, done: make(chan struct{})}
	ctx, conn.stop = context.WithCancel(ctx)
	go func() {
		defer close(conn.done)
		defer conn.End()
		claim, connected, err := l.client.exec(ctx, l.place, conn.Argv, streams{Stdin: conn.Stdin, Stdout: conn, Stderr: conn.Stderr, Heartbeat: true}, nil)
		switch {
		case err == nil:
			conn.claim, conn.err = &claim, errorf(KindUnavailable, "the exec ended early, and the server says %s", claim)
		case connected:
			conn.err = errorf(KindUnavailable, "%w", err)
		default:
			conn.err = err
		}
	}()
	return conn
}

func (c *spoolConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	defer c.writes.Add(1)
	return c.Stdout.Write(p)
}

// await returns the next reply. It has a limit of its own, as a proxy may answer pings for a node that is silent.
func (c *spoolConn) await(ctx context.Context) (remote.Reply, error) {
	for {
		writes := c.writes.Load()
		select {
		case reply := <-c.Replies:
			return reply, nil
		case <-c.done:
			if len(c.Replies) > 0 {
				return <-c.Replies, nil
			}
			return "", c.err
		case <-ctx.Done():
			return "", interrupted(ctx, "waiting for the container")
		case <-time.After(c.patience):
			if writes%2 == 0 && c.writes.Load() == writes {
				return "", errorf(KindUnavailable, "the container did not answer for %s", c.patience)
			}
		}
	}
}
