package effect

import (
	"context"
	"slices"
	"sync"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run"
)

// A Hook stands around an effect, which happens when it calls do.
type Hook func(ctx context.Context, e *Effect, do func(context.Context) error) error

// attached is what a context has at the gate.
type attached struct {
	hooks, observers []Hook  // the outermost first
	current          *Effect // the innermost that is under way, or nil
}

type key struct{}

func attachedTo(ctx context.Context) attached {
	a, _ := ctx.Value(key{}).(attached)
	return a
}

func (a attached) in(ctx context.Context) context.Context { return context.WithValue(ctx, key{}, a) }

// WithHook returns a context whose effects go through a host's hook, which may refuse them. Package core documents it.
func WithHook(ctx context.Context, hook Hook) context.Context {
	a := attachedTo(ctx)
	a.hooks = append(slices.Clip(a.hooks), hook)
	return a.in(ctx)
}

// WithObserver returns a context whose effects go through observer once they have been allowed and logged. It is
// kstar's own: it calls do once, with a context that comes from its own, and returns the error of that.
func WithObserver(ctx context.Context, observer Hook) context.Context {
	a := attachedTo(ctx)
	a.observers = append(slices.Clip(a.observers), observer)
	return a.in(ctx)
}

// Of returns the effect whose work ctx is for, or nil.
func Of(ctx context.Context) *Effect { return attachedTo(ctx).current }

func (a attached) observe(ctx context.Context, e *Effect, work func(context.Context) error) error {
	for _, observer := range slices.Backward(a.observers) {
		inner := work
		work = func(ctx context.Context) error { return observer(ctx, e, inner) }
	}
	a.current = e
	return work(a.in(ctx))
}

func (a attached) askHooks(ctx context.Context, e *Effect, work func(context.Context) error) error {
	if len(a.hooks) == 0 {
		return work(ctx)
	}
	e.identify(ctx)
	// Whatever context a hook passes on, the work still belongs to the run.
	next := func(given context.Context) error { return work(run.Carry(given, ctx)) }
	for _, hook := range slices.Backward(a.hooks) {
		inner := next
		next = func(ctx context.Context) error { return ask(ctx, hook, e, inner) }
	}
	// The calls that a hook makes itself are not the builtin's, and must not come back to the hook.
	ofHook := run.With(attached{}.in(ctx), func(r *run.Run) { r.Reader, r.ForStream = "", false })
	return LogRefusal(ctx, e, next(ofHook))
}

// ask lets a hook decide whether work is done, but not how it has ended, nor that it is done twice.
func ask(ctx context.Context, hook Hook, e *Effect, work func(context.Context) error) error {
	var decided sync.Once
	var workErr error
	reason := hook(ctx, e, func(ctx context.Context) error {
		decided.Do(func() { workErr = work(ctx) })
		return workErr
	})
	decided.Do(func() { // or it waits for work that the hook has left running
		refused := e.policy().refuse(e.Target, "the host has refused %s", e.what())
		workErr = refused
		if reason != nil {
			workErr = fault.New(fault.Denied, "%w: %w", refused, reason).WithHint("%s", fault.HintOf(reason))
		}
	})
	return workErr
}
