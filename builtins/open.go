package builtins

import (
	"context"
	"errors"
	"time"
	"weak"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run"
)

// hold has the run call end at its own end, unless forget has been called by then. ctx comes from [runtime.Block].
func hold(ctx context.Context, what string, end func(context.Context) error) (forget func()) {
	return run.From(ctx).Hold(run.Open{What: what, Site: run.From(ctx).Site, End: end})
}

// lifetimeOf returns a context for what outlasts the call and the thread that start it: that may be returned from
// parallel, or be used by a deferred call. ctx comes from [runtime.Block].
func lifetimeOf(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithCancel(context.WithoutCancel(ctx))
}

// outliving opens something that lasts until release is called, at the latest by the end of the run. The call's
// timeout and cancellation count only while it is being opened. release may be called again.
func outliving[T interface{ Close() }](
	c cluster, what string, open func(lifetime context.Context) (T, error),
) (opened T, lifetime context.Context, release func(), err error) {
	err = c.block(what, func(ctx context.Context) (err error) {
		var end, forget func()
		lifetime, end = lifetimeOf(ctx)
		defer context.AfterFunc(ctx, end)()
		if opened, err = open(lifetime); err != nil {
			end()
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				return fault.New(fault.Timeout, "timed out waiting for %s", what)
			}
			return err
		}
		closeIt := func() { opened.Close(); end() }
		forget = hold(ctx, what, func(context.Context) error { closeIt(); return nil })
		release = func() { closeIt(); forget() }
		return nil
	})
	return opened, lifetime, release, err
}

// releaseWhenDropped calls release, which must end lifetime, once the script has dropped value. So a long run that
// breaks out of many loops does not keep a connection for each. It polls, as the collector's goroutine may not touch
// the channels of a test's bubble.
func releaseWhenDropped[T any](lifetime context.Context, value *T, release func()) {
	go func(held weak.Pointer[T]) {
		for held.Value() != nil {
			select {
			case <-lifetime.Done():
				return
			case <-time.After(5 * time.Second):
			}
		}
		release()
	}(weak.Make(value))
}
