package effect

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run"
)

// A Hook stands around an effect, which happens when it calls do.
type Hook func(ctx context.Context, e *Effect, do func(context.Context) error) error

// attached is what a context has at the gate.
type attached struct {
	hooks, observers []Hook // the outermost first
	locks            []Lock
	current          *Effect // the innermost that is under way, or nil
	input, output    *Effect // those on the files of a command, or nil
	lacksFile        bool    // a preview has not opened one of those
	asked            *Effect // the one that a hook is being asked about, if this is that hook's context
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
	return work(a.around(e).in(ctx))
}

func (a attached) askHooks(ctx context.Context, e *Effect, work func(context.Context) error) error {
	if len(a.hooks) == 0 {
		return work(ctx)
	}
	next := func(given context.Context) error { return work(run.Carry(given, ctx)) }
	for _, hook := range slices.Backward(a.hooks) {
		inner := next
		next = func(ctx context.Context) error { return ask(ctx, hook, e, inner) }
	}
	// The calls that a hook makes itself are not the builtin's, and must not come back to the hook.
	ofHook := run.With(attached{asked: e}.in(ctx), func(r *run.Run) { r.Reader, r.ForStream = "", false })
	return LogRefusal(ctx, e, next(ofHook))
}

// ask lets a hook decide whether work is done, but not how it has ended, nor that it is done twice.
func ask(ctx context.Context, hook Hook, e *Effect, work func(context.Context) error) error {
	var decided sync.Once
	var outcome error
	reason := isolate(func() error {
		return hook(ctx, e, func(given context.Context) error {
			if attachedTo(given).asked != e { // it would lack the call's timeout and cancellation
				given = ctx
			}
			decided.Do(func() { outcome = isolate(func() error { return work(given) }) })
			return e.redactError(ctx, outcome)
		})
	})
	decided.Do(func() { outcome, reason = e.refusedByHost(reason), nil }) // or it waits for work that is still running

	//nolint:errorlint // a crash that is wrapped is an inner hook's refusal
	if crashed, ok := outcome.(*crash); ok {
		panic(fmt.Sprintf("%v\n\n%s", crashed.cause, crashed.stack)) // as it would have with no hook
	}
	if crashed, ok := errors.AsType[*crash](reason); ok && e.Policy != nil {
		e.Policy.Logger.ErrorContext(ctx, "a hook has crashed after its action",
			"action", e.Name, "error", crashed, "stack", string(crashed.stack))
	}
	return outcome
}

// A crash is the error of a function that has not returned.
type crash struct {
	cause any
	stack []byte
}

func (c *crash) Error() string { return fmt.Sprint("panic: ", c.cause) }

// isolate calls fn on a goroutine of its own, so that neither a panic nor a test's Fatal ends one of kstar's.
func isolate(fn func() error) error {
	ended := make(chan error)
	go func() {
		var err error = &crash{cause: "runtime.Goexit was called"}
		defer func() {
			if cause := recover(); cause != nil {
				err = &crash{cause: cause, stack: debug.Stack()}
			}
			ended <- err
		}()
		err = fn()
	}()
	return <-ended
}

func (e *Effect) refusedByHost(reason error) error {
	refused := e.policy().refuse(e.Target, "the host has refused %s", e.what())
	if reason == nil {
		return refused
	}
	return fault.New(fault.Denied, "%w: %w", refused, reason).WithHint("%s", fault.HintOf(reason))
}

// confirm checks that what the hooks have agreed to is still what would happen. A person may have taken minutes.
func (e *Effect) confirm(ctx context.Context) error {
	if e.Identify != nil && e.Target.UID != "" {
		if uid := e.Identify(ctx); uid != "" && uid != e.Target.UID {
			return fault.New(fault.Conflict, "%s was not done: while the host was asked, another %s has taken the name %s",
				e.what(), e.Target.Kind, e.Target.Name)
		}
	}
	if ctx.Err() != nil {
		return fault.Interrupted(ctx, "after the host was asked about %s, which was not done", e.what())
	}
	return nil
}
