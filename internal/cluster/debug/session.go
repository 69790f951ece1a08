package debug

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/command"
	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run/caller"
)

// StartSession adds a debug container that only waits, for ttl or else an hour, and returns when it runs.
// If the Removal is not nil, that ends the session, and otherwise [EndSession] does.
func StartSession(
	ctx context.Context, c *api.Client, target lookup.Target, options Options, ttl time.Duration,
) (in lookup.ContainerInstance, _ Removal, _ error) {
	switch {
	case len(options.Command)+len(options.Args)+len(options.Spec.Command)+len(options.Spec.Args) > 0:
		return in, nil, fault.New(fault.Invalid, "a session has no command of its own").
			WithHint("run commands in it with %s", caller.Words{Go: "Session.Exec", Script: "pod.exec"}.For(ctx))
	case ttl < 0:
		return in, nil, fault.New(fault.Invalid, "the ttl %s is negative", ttl)
	}
	options.Detach, options.Echo = true, nil
	r := newRunner(c, target, options, effect.Effect{Name: "debug_session"})
	r.options.Command = scripts.SessionArgv(r.name, cmp.Or(ttl, time.Hour))
	_, removal, err := r.run(ctx)
	if err != nil && removal != nil { // the container has failed at once
		removal, err = nil, errors.Join(err, removal(ctx))
	}
	return r.call.Container, removal, err
}

// EndSession ends the container of a session. It still tries for a few seconds if ctx has ended, or ends meanwhile.
func EndSession(ctx context.Context, c *api.Client, commands *command.Client, in lookup.ContainerInstance) error {
	ctx, stop := c.CleanupContext(ctx)
	defer stop()
	retry := c.NewRetrier(fmt.Sprintf("the closing of session %s in pod %s", in.Name, in.Pod))
	retry.Quiet = true
	const maxFailures = 3
	for failures := 0; ; {
		// As the container ends it may kill the command that asked for that. The next try then finds it ended.
		_, err := commands.Exec(ctx, command.Request{
			Target: in.Target(), Container: in.Name, Command: scripts.CloseArgv(in.Name),
			Verify: command.VerifyAuto, Purpose: "close",
		})
		if err == nil || fault.Is(err, fault.Failed, fault.NotFound) {
			return nil
		}
		if fault.Is(err, fault.Exit) {
			failures++
		}
		if failures == maxFailures {
			return fault.New(fault.Failed, "session %s cannot be closed, and lasts until its ttl: %w", in.Name, err)
		}
		if fault.Is(err, fault.Exit, fault.Lost) {
			err = fault.New(fault.Unavailable, "%w", err)
		}
		if err := retry.Pause(ctx, err); err != nil {
			return err
		}
	}
}
