package builtins

import (
	"context"
	"errors"
	"time"
	"weak"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/runstate"
	"github.com/kstar-run/kstar/runtime"
)

// opaque has the methods of a value that stands for something outside the script.
type opaque struct{}

func (opaque) Freeze()              {}
func (opaque) Truth() starlark.Bool { return true }
func (opaque) Hash() (uint32, error) {
	return 0, errors.New("unhashable type: it stands for something in a cluster")
}

// outliving opens something that lasts beyond the call and the thread that make it: it may be returned from
// parallel, or be used by a deferred call. The call's timeout and cancellation count only while it is being opened.
// release closes it, and ends its lifetime.
func outliving[T interface{ Close() }](
	c cluster, what string, open func(lifetime context.Context) (T, error),
) (opened T, lifetime context.Context, release func(), err error) {
	lifetime, end := context.WithCancel(context.WithoutCancel(c.call.Context()))
	if err := c.block(what, func(ctx context.Context) (err error) {
		defer context.AfterFunc(ctx, end)()
		opened, err = open(runstate.WithCallSite(lifetime, runstate.CallSiteOf(ctx)))
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return fault.New(fault.Timeout, "timed out waiting for %s", what)
		}
		return err
	}); err != nil {
		end()
		return opened, nil, nil, err
	}
	return opened, lifetime, func() { opened.Close(); end() }, nil
}

// holdUntilDropped calls release, which must end lifetime, at the end of the run. It also does so once
// the script has dropped value, so that a long run that breaks out of many loops does not keep a
// connection for each. It polls, as the collector's goroutine may not touch the channels of a test's bubble.
func holdUntilDropped[T any](lifetime context.Context, call *runtime.Call, value *T, release func()) {
	call.Cleanup(release)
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
