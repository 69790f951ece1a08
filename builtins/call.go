package builtins

import (
	"context"
	"time"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

// A timedCall is a call of a builtin, and how long it may wait. Zero means for ever.
type timedCall struct {
	call    *runtime.Call
	timeout time.Duration
}

// withTimeout unpacks pairs, as [runtime.Call.Unpack] does, and then the call's timeout.
func withTimeout(call *runtime.Call, pairs ...any) (timedCall, error) {
	c := timedCall{call: call}
	err := call.Unpack(append(pairs, "timeout", (*timeoutArg)(&c.timeout))...)
	return c, err
}

// block is [runtime.Block] within the timeout.
func (c timedCall) block(what string, fn func(context.Context) error) error {
	return runtime.Block(c.call, what, func(ctx context.Context) error {
		ctx, cancel := c.limited(ctx)
		defer cancel()
		return fn(ctx)
	})
}

// blockWithTimeout is [runtime.Block] within the timeout that a call has been given.
func blockWithTimeout(call *runtime.Call, what string, fn func(context.Context) error) error {
	timed, err := withTimeout(call)
	if err != nil {
		return err
	}
	return timed.block(what, fn)
}

// limited returns ctx with the call's timeout.
func (c timedCall) limited(ctx context.Context) (context.Context, context.CancelFunc) {
	if c.timeout == 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, c.timeout)
}

// await is block for a request that has an answer, which it returns beside an error too.
func await[T any](c timedCall, what string, request func(context.Context) (T, error)) (answer T, err error) {
	err = c.block(what, func(ctx context.Context) (err error) {
		answer, err = request(ctx)
		return err
	})
	return answer, err
}

// fetch makes a call's one request of a cluster, and wraps the answer.
func fetch[T any](
	c cluster, what string, request func(context.Context) (T, error), wrap func(T) starlark.Value,
) (starlark.Value, error) {
	answer, err := await(c.timedCall, what, request)
	if err != nil {
		return nil, err
	}
	return wrap(answer), nil
}

// isSet reports whether a parameter whose default is None has another value.
func isSet(call *runtime.Call, name string) bool {
	var value starlark.Value
	return call.Unpack(name, &value) == nil && value != nil
}

type timeoutArg time.Duration

func (t *timeoutArg) Unpack(v starlark.Value) error {
	if v == starlark.None {
		return nil
	}
	if err := (*data.Duration)(t).Unpack(v); err != nil {
		return err
	}
	if *t <= 0 {
		return fault.New(fault.Invalid, "%s is not more than zero", v).WithHint("None means no timeout")
	}
	return nil
}
