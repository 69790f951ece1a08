package builtins

import (
	"context"
	"errors"
	"time"
	"weak"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/runtime"
)

// hold has the run call end at its own end, unless forget has been called by then. ctx comes from [runtime.Block].
func hold(ctx context.Context, what string, end func(context.Context) error) (forget func()) {
	return run.From(ctx).Hold(run.Open{What: "the end of " + what, Site: run.From(ctx).Site, End: end})
}

// A connection outlasts the call and the thread that have opened it: it may be returned from parallel, or be used by
// a deferred call.
type connection[T interface{ Close() }] struct {
	source   T
	release  func() // closes it, and may be called again
	released <-chan struct{}
}

// keepOpen opens a connection, which the run releases at its end unless the script has. The call's timeout and
// cancellation count only while it is being opened.
func keepOpen[T interface{ Close() }](
	c timedCall, what string, open func(lifetime context.Context) (T, error),
) (*connection[T], error) {
	return await(c, what, func(ctx context.Context) (*connection[T], error) {
		lifetime, end := context.WithCancel(context.WithoutCancel(ctx))
		defer context.AfterFunc(ctx, end)()
		source, err := open(lifetime)
		if err != nil {
			end()
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				return nil, fault.New(fault.Timeout, "timed out waiting for %s", what)
			}
			return nil, err
		}
		closeIt := func() { source.Close(); end() }
		forget := hold(ctx, what, func(context.Context) error { closeIt(); return nil })
		return &connection[T]{source: source, release: func() { closeIt(); forget() }, released: lifetime.Done()}, nil
	})
}

// close is the script's method of that name.
func (r *connection[T]) close(call *runtime.Call) (starlark.Value, error) {
	return nil, runtime.Block(call, "", func(context.Context) error { r.release(); return nil })
}

// releaseWhenDropped releases it once the script has dropped every value that has it. So a long run that breaks out
// of many loops does not keep a connection for each. It polls, as the collector's goroutine may not touch the channels
// of a test's bubble.
func (r *connection[T]) releaseWhenDropped() {
	pointer, release, released := weak.Make(r), r.release, r.released
	go func() {
		for pointer.Value() != nil {
			select {
			case <-released:
				return
			case <-time.After(5 * time.Second):
			}
		}
		release()
	}()
}
