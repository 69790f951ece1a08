package runtime

import (
	"context"
	"errors"
	"time"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/preview"
	"github.com/kstar-run/kstar/internal/run/clock"
)

func waitUntilBuiltin() Builtin {
	return Builtin{
		Name: "wait_until", Returns: "T",
		Params: `fn: function[T | truth], *, timeout: duration = "5m", every: duration = "1s"`,
		Fn:     withFunction("write wait_until(lambda: f(a, b))", waitUntil),
		Doc: "Calls `fn` until it returns something true, and returns that. A `timeout` shows the last value, and has it " +
			"in `.result`. An error of `fn` ends the wait, and a call that is under way is not cut short.\n\n" +
			"For a pod or an object, `pod.wait` and `k8s.wait` see every change, where this sees only some.",
	}
}

// A timedOut is the error of a wait_until.
type timedOut struct {
	error
	last starlark.Value
}

func (t timedOut) Unwrap() error          { return t.error }
func (t timedOut) Result() starlark.Value { return t.last }

func waitUntil(call *Call, fn starlark.Callable) (starlark.Value, error) {
	var limit starlark.Value
	var timeout, every time.Duration
	err := call.Unpack("timeout", &limit, "every", &every)
	if err == nil && limit != starlark.None {
		err = call.Unpack("timeout", &timeout)
	}
	switch {
	case err != nil:
		return nil, err
	case every <= 0 || timeout <= 0 && limit != starlark.None:
		return nil, errors.New("timeout and every must be more than zero")
	}

	t, began := call.run.current, time.Now()
	defer call.run.waits.begin("the condition of wait_until")()
	for {
		if p := preview.Of(t.ctx); p.HasChanged() {
			return nil, p.Stop(t.atSite(), "needs what wait_until would see after the changes")
		}
		value, failure := t.call(fn, nil, nil)
		if failure != nil {
			return nil, failure
		}
		pause, left := every, timeout-time.Since(began)
		switch {
		case bool(value.Truth()):
			return value, nil
		case timeout > 0 && left <= 0:
			var shown string
			call.run.secrets.Showing(func() { shown = termtext.Excerpt(value.String(), 200) })
			err := fault.New(fault.Timeout, "timed out after %s: the last value was %s", timeout, shown)
			return nil, timedOut{error: err, last: value}
		case timeout > 0:
			pause = min(pause, left) // so that there is a last call at the end
		}
		if err := Block(call, "", func(ctx context.Context) error { return clock.Sleep(ctx, pause) }); err != nil {
			return nil, err
		}
	}
}
