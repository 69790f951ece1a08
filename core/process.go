package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/remote"
)

// A Process is a command that outlives connections, and the client that started it. Its output is
// spooled in its container. It is safe for concurrent use, and holds no connection between calls.
//
// Each call connects again for up to 5 minutes of an outage, and then fails with [KindLost].
// So it does at once if the container has stopped or restarted before the command's end.
type Process struct {
	client    *Client
	id        string
	place     place
	uid       types.UID
	restarts  int
	spool     remote.Spool
	what      string
	readOnly  bool // as its starter has said
	discarded atomic.Bool
}

// ID returns the name by which [Client.Join] finds it.
func (p *Process) ID() string { return p.id }

// String names it for messages.
func (p *Process) String() string {
	return fmt.Sprintf("%s in %s/%s", cmp.Or(p.what, "the run "+p.id), p.place.pod, p.place.container)
}

func (p *Process) deed(action string) *deed {
	d := podDeed(action, p.place, p.uid)
	d.run, d.readOnly = p.id, p.readOnly
	return d
}

func (p *Process) inquiry() *deed {
	d := p.deed("poll")
	d.readOnly, d.unlogged = true, true
	return d
}

// linked performs a deed over a link of its own.
func (p *Process) linked(ctx context.Context, d *deed, do func(context.Context, *link) error) error {
	return p.client.perform(ctx, d, func(ctx context.Context) error {
		l := p.newLink()
		defer l.hangUp()
		return do(ctx, l)
	})
}

// Poll returns its exit code, or -1 while it runs or any process holds its output open.
func (p *Process) Poll(ctx context.Context) (int, error) {
	var reply remote.Reply
	err := p.linked(ctx, p.inquiry(), func(ctx context.Context, l *link) (err error) {
		if reply, err = l.ask(ctx, remote.Poll()); err == nil && reply != remote.Running && reply.ExitCode() < 0 {
			err = l.refusal(ctx, reply)
		}
		return p.outOfTouch(ctx, err)
	})
	return reply.ExitCode(), err
}

// WaitOptions say where the output of a [Process] goes. The zero value holds it in the Result.
type WaitOptions struct {
	// Stdout and Stderr, if set, get that stream in place of the Result, with no limit.
	Stdout, Stderr io.Writer
	// EchoStdout and EchoStderr, if set, get a copy of the streams as they arrive.
	EchoStdout, EchoStderr io.Writer
	// MaxOutput limits the bytes held in the Result. Zero means [DefaultMaxOutput].
	MaxOutput int64
}

// Wait returns its output from the start, and its code, as [Client.Exec] does. The Result is never nil.
// It neither ends the command, even when ctx ends, nor removes the spool.
func (p *Process) Wait(ctx context.Context, options WaitOptions) (*Result, error) {
	d, result := p.deed("wait"), p.newResult()
	d.readOnly = true
	err := p.linked(ctx, d, func(ctx context.Context, l *link) (err error) {
		if result, err = l.collect(ctx, options); err != nil {
			return p.outOfTouch(ctx, err)
		}
		d.exitCode = &result.ExitCode
		return p.client.exitError(ctx, result, p.String(), result.Stderr)
	})
	return result, err
}

// collect returns no error for a code other than 0.
func (l *link) collect(ctx context.Context, options WaitOptions) (*Result, error) {
	memory := &budget{limit: cmp.Or(options.MaxOutput, DefaultMaxOutput)}
	stdout := &sink{budget: memory, to: options.Stdout, echo: options.EchoStdout}
	stderr := &sink{budget: memory, to: options.Stderr, echo: options.EchoStderr}
	l.stdout.To, l.stderr.To = stdout, stderr

	began := time.Now()
	var reply remote.Reply
	var err error
	for heard := began; err == nil; {
		before := l.received()
		if reply, err = l.ask(ctx, remote.Collect()); reply != remote.Running {
			break
		}
		if l.received() > before {
			heard = time.Now()
		}
		// A short command is soon seen to end, and a long one costs its container little.
		pause := max(min(time.Since(began)/8, 100*time.Millisecond), min(time.Since(heard)/8, time.Second), 2*time.Millisecond)
		err = sleep(ctx, pause)
	}
	if err == nil && reply.ExitCode() < 0 {
		err = l.refusal(ctx, reply)
	}
	result := l.newResult()
	result.ExitCode, result.Verified, result.Duration = reply.ExitCode(), err == nil, time.Since(began)
	result.Stdout, result.Stderr = stdout.held.String(), stderr.held.String()
	return result, err
}

func (p *Process) newResult() *Result {
	result := p.place.newResult()
	result.ID = p.id
	return result
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Kill sends SIGTERM to the command and all that it has started, and after a second SIGKILL.
// It returns when they have ended. For a command that has ended it does nothing.
func (p *Process) Kill(ctx context.Context) error {
	return p.linked(ctx, p.deed("kill"), func(ctx context.Context, l *link) error { return p.outOfTouch(ctx, l.kill(ctx)) })
}

func (l *link) kill(ctx context.Context) error {
	const grace, period = time.Second, 50 * time.Millisecond
	var asked time.Time
	for signal := "TERM"; ; {
		switch reply, err := l.ask(ctx, remote.Signal(signal)); {
		case errors.Is(err, errEnded), reply == remote.OK:
			return nil
		case reply == remote.Gone && (l.discarded.Load() || l.inquire(ctx).text != ""): // or else someone has only removed the spool
			return nil
		case err != nil:
			return err
		case reply != remote.Running:
			return l.refusal(ctx, reply)
		}
		if asked.IsZero() {
			asked = time.Now()
		}
		switch waited := time.Since(asked); {
		case waited > l.client.timing.warmUp:
			return errorf(KindFailed, "%s has not ended after SIGKILL, or a process that left its session holds its output", l)
		case waited > grace:
			signal = "KILL"
		default:
			signal = "0" // a second TERM could break into its cleaning up
		}
		if err := sleep(ctx, period); err != nil {
			return err
		}
	}
}

// Discard removes the spool, and so frees the id. While the command runs that is a [KindConflict].
func (p *Process) Discard(ctx context.Context) error {
	return p.linked(ctx, p.deed("discard"), func(ctx context.Context, l *link) error {
		err := l.discard(ctx)
		if err == nil && l.fate.mayReturn {
			return errorf(KindUnavailable, "the spool of %s may be on a volume, and cannot be removed now: %s", p, l.fate.text)
		}
		return p.outOfTouch(ctx, err)
	})
}

func (l *link) discard(ctx context.Context) error {
	switch reply, err := l.ask(ctx, remote.Discard()); {
	case reply == remote.OK:
		l.discarded.Store(true)
		return nil
	case errors.Is(err, errEnded), reply == remote.Gone:
		return nil
	case err != nil:
		return err
	case reply == remote.Running:
		return errorf(KindConflict, "%s is still running", l).withHint("wait for it, or kill it, before you discard it")
	case reply == remote.Full:
		return errorf(KindFailed, "the spool of %s could not be removed", l)
	default:
		return l.refusal(ctx, reply)
	}
}
