package command

import (
	"context"
	"io"
)

// An Observer stands around the running of each call that has passed the guard rails. It must call run once, and
// return its error. Recordings and fault exploration are built on it.
type Observer func(ctx context.Context, call *Call, run func(context.Context) error) error

type observerKey struct{}

// WithObserver returns a context whose calls go through observer.
func WithObserver(ctx context.Context, observer Observer) context.Context {
	return context.WithValue(ctx, observerKey{}, observer)
}

func (c *Call) runObserved(ctx context.Context, runner Runner) error {
	if observer, ok := ctx.Value(observerKey{}).(Observer); ok {
		return observer(ctx, c, runner.Run)
	}
	return runner.Run(ctx)
}

// An Input is a command's stdin.
type Input struct {
	// Tap, which an [Observer] may set before the command runs, is told of each read. It may be called after
	// the command has ended.
	Tap func(data []byte, err error)

	source io.Reader
}

func (in *Input) Read(p []byte) (int, error) {
	n, err := in.source.Read(p)
	if in.Tap != nil {
		in.Tap(p[:n], err)
	}
	return n, err
}
