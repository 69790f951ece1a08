package core

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"
)

// execResumable is Start, Wait and Discard, on one connection unless that breaks.
func (c *Client) execResumable(ctx context.Context, target Target, options ExecOptions) (*Result, error) {
	p, err := c.newProcess(ctx, target, options.Container, "exec-"+rand.String(16))
	if err != nil {
		return nil, err
	}
	p.what = options.what()
	d := options.deed("exec", p.place, p.uid)
	d.run = p.id
	return c.performCommand(ctx, d, func(ctx context.Context) (*Result, error) { return p.runToEnd(ctx, options) })
}

func (p *Process) runToEnd(ctx context.Context, options ExecOptions) (*Result, error) {
	l := p.newLink()
	defer l.hangUp()
	began, result := time.Now(), p.newResult()
	err := l.launch(ctx, options)
	if err == nil {
		result, err = l.collect(ctx, WaitOptions{
			Stdout: options.Stdout, EchoStdout: options.EchoStdout, EchoStderr: options.EchoStderr, MaxOutput: options.MaxOutput,
		})
	} else if !l.mayHaveLaunched(err) {
		return nil, l.notLaunched(ctx, err)
	}
	result.Duration = time.Since(began)

	switch {
	case err == nil:
		l.tidy(ctx, l.discard)
		return result, p.client.exitError(ctx, result, p.String(), result.Stderr)
	case errors.Is(err, errEnded):
		l.tidy(ctx, l.discard) // a volume outlives its container
	case ctx.Err() != nil:
		killed := false
		l.tidy(ctx, func(ctx context.Context) error {
			if err := l.kill(ctx); err != nil {
				return err
			}
			killed = true
			return l.discard(ctx)
		})
		if killed {
			return result, interrupted(ctx, "waiting for %s, which has been ended", p)
		}
	}
	return result, p.outOfTouch(ctx, err)
}

// tidy does work that must not end with ctx, and warns if it fails.
func (l *link) tidy(ctx context.Context, work func(context.Context) error) {
	if ctx.Err() != nil {
		l.hangUp() // it has ended with ctx
	}
	overtime, stop := l.client.overtime(ctx)
	defer stop()
	l.stdout.Err, l.stderr.Err = nil, nil
	if err := work(overtime); err != nil {
		l.client.options.Logger.WarnContext(ctx, fmt.Sprintf("cannot clean up after %s, whose id is %s: %v", l, l.id, err))
	}
	l.hangUp()
}

// overtime returns a context that outlasts ctx by the time that cleaning up may take.
// After a cancellation someone is waiting, so that is short.
func (c *Client) overtime(ctx context.Context) (context.Context, func()) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	release := context.AfterFunc(ctx, func() {
		grace := c.timing.afterCancel
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			grace = c.timing.afterTimeout
		}
		_ = sleep(longer, grace) // or the work is done
		cancel()
	})
	return longer, func() { release(); cancel() }
}
