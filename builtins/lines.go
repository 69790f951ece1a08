package builtins

import (
	"context"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/runtime"
)

// A lineStream is lines that arrive one by one. It is its own iterator, as a watch is.
type lineStream struct {
	opaque
	call *runtime.Call
	what string
	// mayIdle is whether a long wait for a line is usual, and so is not logged.
	mayIdle bool
	// next waits for a line, and returns nil at the end.
	next func(context.Context) (starlark.Value, error)
}

// receiver returns a [lineStream.next] for a channel, whose end failure explains.
func receiver[T any](
	items <-chan T, failure func() error, wrap func(T) starlark.Value,
) func(context.Context) (starlark.Value, error) {
	return func(ctx context.Context) (starlark.Value, error) {
		select {
		case item, open := <-items:
			if !open {
				return nil, failure()
			}
			return wrap(item), nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *lineStream) String() string             { return "<lines of " + s.what + ">" }
func (s *lineStream) Type() string               { return "lines" }
func (s *lineStream) Iterate() starlark.Iterator { return s }
func (s *lineStream) Done()                      {}

func (s *lineStream) Next(value *starlark.Value) bool {
	var line starlark.Value
	what := "a line of " + s.what
	if s.mayIdle {
		what = ""
	}
	if err := runtime.Block(s.call, what, func(ctx context.Context) (err error) {
		line, err = s.next(ctx)
		return err
	}); err != nil {
		runtime.Abort(s.call, err)
	}
	if line != nil {
		*value = line
	}
	return line != nil
}
