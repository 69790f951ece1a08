package debug

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/command"
	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/run/caller"
)

// StartSession adds a debug container that only waits, for ttl or else an hour, and returns when it runs.
// The Removal ends it.
func (c Client) StartSession(
	ctx context.Context, target lookup.Target, options Options, ttl time.Duration,
) (in lookup.ContainerInstance, _ Removal, _ error) {
	switch {
	case len(options.Command)+len(options.Args)+len(options.Spec.Command)+len(options.Spec.Args) > 0:
		return in, nil, fault.New(fault.Invalid, "a session has no command of its own").
			WithHint("run commands in it with %s", caller.Words{Go: "Session.Exec", Script: "pod.exec"}.For(ctx))
	case ttl < 0:
		return in, nil, fault.New(fault.Invalid, "the ttl %s is negative", ttl)
	}
	options.Detach, options.Echo = true, nil
	r := c.newRunner(target, options, effect.Effect{Name: "debug_session"})
	r.options.Command = scripts.SessionArgv(r.name, cmp.Or(ttl, time.Hour))
	_, removal, err := r.run(ctx)
	in = r.call.Container
	switch {
	case err != nil && removal != nil: // the container has failed at once
		return in, nil, errors.Join(err, removal(ctx))
	case err == nil && removal == nil:
		return in, func(ctx context.Context) error { return c.endSession(ctx, in) }, nil
	}
	return in, removal, err
}

// endSession ends the container of a session. It still tries for a few seconds if ctx has ended, or ends meanwhile.
func (c Client) endSession(ctx context.Context, in lookup.ContainerInstance) error {
	ctx, stop := c.API.CleanupContext(run.ForCleanup(ctx))
	defer stop()
	retry := c.API.NewRetrier(fmt.Sprintf("the closing of session %s in pod %s", in.Name, in.Pod))
	retry.Quiet = true
	const maxFailures = 3
	failures := 0
	return retry.Do(ctx, func() (bool, error) {
		// As the container ends it may kill the command that asked for that. The next try then finds it ended.
		_, err := c.Commands.Exec(ctx, command.Request{
			Target: in.Target(), Container: in.Name, Command: scripts.CloseArgv(in.Name),
			Verify: command.VerifyAuto, Purpose: "close",
		})
		if fault.Is(err, fault.Exit) {
			failures++
		}
		switch {
		case err == nil, fault.Is(err, fault.Failed, fault.NotFound, fault.Conflict):
			return true, nil
		case failures == maxFailures:
			return true, fault.New(fault.Failed, "session %s cannot be closed, and lasts until its ttl: %w", in.Name, err)
		case fault.Is(err, fault.Exit, fault.Lost):
			return false, fault.New(fault.Unavailable, "%w", err)
		}
		return false, err
	})
}
