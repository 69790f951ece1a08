package command

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/pipe"
	"github.com/kstar-run/kstar/internal/run/clock"
)

// inputChunk is how much input a cut can cost. It passes a slow link before that counts as silent.
const inputChunk = 256 << 10

// launch stores a command's input, and starts it or finds that it has been started.
func (c *spoolConn) launch(ctx context.Context, command scripts.Command) error {
	c.spool.Launched, c.mayStage = false, true
	source, digest := c.spool.Prepare(command)
	input := pipe.From(source)
	defer input.End()
	defer context.AfterFunc(ctx, input.End)()
	input.Start()

	require := func(query scripts.Query) error {
		reply, err := c.ask(ctx, query)
		if err == nil && reply != scripts.OK && (reply != scripts.Gone || !c.found || query.IsLaunch()) {
			return c.refusal(ctx, reply)
		}
		return err
	}
	for chunks := 0; ; chunks++ {
		chunk, err := io.ReadAll(io.LimitReader(input, inputChunk))
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return fault.New(fault.Failed, "%s was not run: reading its stdin: %w", c, err)
		case len(chunk) == 0:
			return require(scripts.Launch(digest(), chunks))
		case !c.found: // otherwise only the digest is needed
			if err := require(scripts.Put(chunks, chunk)); err != nil {
				return err
			}
		}
	}
}

// abandon removes the input of a command that err has kept from starting, and returns the error to report.
func (c *spoolConn) abandon(ctx context.Context, err error) error {
	if c.staged && (ctx.Err() != nil || !fault.Is(err, fault.Unavailable)) {
		c.cleanUp(ctx, func(ctx context.Context) error {
			_, err := c.ask(ctx, scripts.Unstage())
			return err
		})
	}
	if ctx.Err() != nil {
		return fault.Interrupted(ctx, "before this call had started %s", c)
	}
	return err
}

// collect copies the command's output into call until the command has ended, and sets the exit code.
func (c *spoolConn) collect(ctx context.Context, call *Call) error {
	c.stdout.To, c.stderr.To = call.Stdout, call.Stderr
	began := time.Now()
	for lastOutput := began; ; {
		before := c.received()
		switch reply, err := c.ask(ctx, scripts.Collect()); {
		case err != nil:
			return err
		case reply.ExitCode() >= 0:
			call.ExitCode, call.Verified = reply.ExitCode(), true
			return nil
		case reply != scripts.Running:
			return c.refusal(ctx, reply)
		}
		if c.received() > before {
			lastOutput = time.Now()
		}
		// A short command is soon seen to end, and a long one costs its container little.
		byAge, bySilence := min(time.Since(began)/8, 100*time.Millisecond), min(time.Since(lastOutput)/8, time.Second)
		if err := clock.Sleep(ctx, max(byAge, bySilence, 2*time.Millisecond)); err != nil {
			return err
		}
	}
}

// kill sends SIGTERM, and after a second SIGKILL, and returns when the command's processes have ended.
func (c *spoolConn) kill(ctx context.Context) error {
	const grace, period = time.Second, 50 * time.Millisecond
	var asked time.Time
	for signal := "TERM"; ; {
		switch reply, err := c.ask(ctx, scripts.Signal(signal)); {
		case errors.Is(err, errEnded), reply == scripts.OK:
			return nil
		case reply == scripts.Gone && (c.discarded.Load() || c.checkContainer(ctx).text != ""):
			return nil // and not just because someone has removed the spool
		case err != nil:
			return err
		case reply != scripts.Running:
			return c.refusal(ctx, reply)
		}
		asked = cmp.Or(asked, time.Now())
		switch waited := time.Since(asked); {
		case waited > c.client.api.Timing.WarmUp:
			return fault.New(fault.Failed,
				"%s has not ended after SIGKILL, or a process that left its session holds its output", c)
		case waited > grace:
			signal = "KILL"
		default:
			signal = "0" // a second TERM could break into its cleaning up
		}
		if err := clock.Sleep(ctx, period); err != nil {
			return err
		}
	}
}

func (c *spoolConn) discard(ctx context.Context) error {
	switch reply, err := c.ask(ctx, scripts.Discard()); {
	case reply == scripts.OK:
		c.discarded.Store(true)
		return nil
	case errors.Is(err, errEnded), reply == scripts.Gone:
		return nil
	case err != nil:
		return err
	case reply == scripts.Running:
		return fault.New(fault.Conflict, "%s is still running", c).WithHint("wait for it, or kill it, before you discard it")
	case reply == scripts.Full:
		return fault.New(fault.Failed, "the spool of %s could not be removed", c)
	default:
		return c.refusal(ctx, reply)
	}
}

// cleanUp does work that must not end with ctx, and warns if it fails.
func (c *spoolConn) cleanUp(ctx context.Context, work func(context.Context) error) {
	if ctx.Err() != nil {
		c.hangUp() // the exec may be in the middle of a reply
	}
	longer, stop := c.client.api.CleanupContext(ctx)
	defer stop()
	c.stdout.Err, c.stderr.Err = nil, nil
	if err := work(longer); err != nil {
		c.client.api.Warn(ctx, "cannot clean up after %s, whose id is %s: %v", c, c.ID, err)
	}
	c.hangUp()
}
