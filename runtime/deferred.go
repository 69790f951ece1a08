package runtime

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/journal"
	"github.com/kstar-run/kstar/internal/preview"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/run/clock"
)

func deferredBuiltins() []Builtin {
	return []Builtin{
		{
			Name: "defer", Returns: "None", Params: "fn: function[T], *args, **kwargs", Fn: deferring(false),
			Doc: "Calls `fn` when the script or the innermost `scope` ends, however it ends, last first. After a " +
				"signal or the deadline deferred calls get `--grace` together, by default 10 minutes. The first " +
				"error wins, and a deferred call that fails makes an otherwise good run fail.",
		},
		{
			Name: "on_failure", Returns: "None", Params: "fn: function[any, error]", Fn: deferring(true),
			Doc: "As `defer`, but only after an error, an `exit` with a code other than 0, a signal or the " +
				"deadline. `fn` gets that as `catch` would give it, with the `.kind` `None` for what cannot be " +
				"caught. Its `.cause` is never `None`: it is the kind, or else `signal`, `deadline`, `exit`, `mistake`, " +
				"[`roll_back`](locks.md#rolling-back), or `canceled` if a Go program has stopped the run. " +
				"The error is still raised afterwards.",
		},
		{
			Name: "scope", Returns: "T", Params: "fn: function[T], *args, **kwargs",
			Fn: withFunction(passArgumentsApart, runScope),
			Doc: "Calls `fn`, then what it has deferred, and returns its result. In a loop or in `parallel`, each " +
				"item thus cleans up after itself.",
		},
	}
}

// A deferredCall is what defer was given, and where.
type deferredCall struct {
	fn        starlark.Callable
	args      starlark.Tuple
	kwargs    []starlark.Tuple
	site      starlark.CallStack
	within    run.Defaults
	onFailure bool
	noted     *journal.Call // nil unless the record of a lock has it
}

// A scope is the calls that are due at the end of a script, or of a call of scope.
type scope []deferredCall

func deferring(onFailure bool) builtinFn {
	return withFunction(passArgumentsApart, func(call *Call, fn starlark.Callable) (starlark.Value, error) {
		deferred := call.run.deferCall(fn)
		// The arguments are copied, since the interpreter reuses their memory.
		deferred.args, deferred.kwargs, deferred.onFailure = slices.Clone(call.bound.Args), call.bound.Kwargs, onFailure
		t := call.run.current
		isDue, err := t.noteDeferred(&deferred)
		if isDue {
			*t.scope = append(*t.scope, deferred)
		}
		if err == nil && deferred.noted != nil {
			err = t.confirmRecord()
		}
		return nil, err
	})
}

// deferCall returns a call of fn from the place where the script is, for the caller to put in a scope.
func (r *execution) deferCall(fn starlark.Callable) deferredCall {
	r.hasDeferred.Store(true)
	thread := r.current.thread
	site := starlark.CallStack{thread.CallFrame(min(1, thread.CallStackDepth()-1))}
	return deferredCall{fn: fn, site: site, within: r.current.within()}
}

// pop takes out the call that is due next.
func (s *scope) pop() deferredCall {
	last := len(*s) - 1
	call := (*s)[last]
	*s = (*s)[:last]
	return call
}

// perform makes a deferred call after first, which is nil if all has gone well, and returns the
// failure that then counts.
func (t *task) perform(call deferredCall, first *Error) *Error {
	// What a preview has not followed could have given the call other values.
	if p := preview.Of(t.ctx); p.Err() != nil || p != nil && call.onFailure {
		call.noted.End(false)
		return first
	}
	if call.onFailure {
		if !first.isFailure() {
			call.noted.End(false)
			return first
		}
		cause := first
		if t.run.rollBack != nil && !t.defers { // even if an earlier call has failed
			cause = t.run.rollBack
		}
		call.args = starlark.Tuple{cause.value()}
	}
	t.run.output.cleaningUp.Add(1)
	defer t.run.output.cleaningUp.Add(-1)
	outer, defers := t.ctx, t.defers
	t.ctx, t.defers = call.noted.Begin(withDefaults(outer, call.within), first.isFailure()), true
	_, failure := t.call(call.fn, call.args, call.kwargs)
	if call.noted.End(failure.isFailure()) {
		_ = t.confirmRecord() // the call has run all the same, and no change starts until the record says so
	}
	t.ctx, t.defers = outer, defers
	switch _, exited := failure.exit(); {
	case !failure.isFailure():
	case !first.isFailure(), first == t.run.rollBack:
		return failure
	case !exited:
		t.run.logger.ErrorContext(t.ctx, "a deferred call failed too: "+failure.Error())
		tell := run.From(t.ctx).Hooks.DeferredMistake
		if tell != nil && failure.Kind() == fault.Mistake && t.ctx.Err() == nil {
			tell(failure)
		}
	}
	return first
}

func runScope(call *Call, fn starlark.Callable) (starlark.Value, error) {
	t := call.run.current
	outer, inner, ctx := t.scope, new(scope), t.ctx
	t.scope, t.ctx = inner, t.run.journal.InScope(ctx, t.itemOf(fn, call.bound.Args, call.bound.Kwargs))
	value, failure := t.call(fn, call.bound.Args, call.bound.Kwargs)
	t.ctx = ctx
	t.run.refreshJournal()
	failure = t.leave(inner, failure)
	// A script that has been stopped can call nothing, so the rest joins its own deferred calls.
	t.scope, *outer = outer, append(*outer, *inner...)
	switch {
	case failure != nil:
		return nil, failure
	case t.ctx.Err() != nil:
		return nil, stoppedBy(t.ctx, nil)
	}
	return value, nil
}

// leave makes the deferred calls of a scope until the script is stopped. The one that is under way then gets the grace.
func (t *task) leave(inner *scope, failure *Error) *Error {
	own, phase := t.ctx, t.phase
	defer func() { t.ctx, t.phase = own, phase }()
	if !t.defers && !t.run.atPrompt {
		graceCtx, release := t.run.withGrace(phase)
		defer release()
		t.phase = graceCtx
	}
	t.ctx = t.phase // the failure of a sibling must not stop the cleaning up
	var waiting scope
	for len(*inner) > 0 && phase.Err() == nil && !t.run.isOutOfSteps() {
		if call := inner.pop(); call.noted.MustWait() {
			waiting = slices.Insert(waiting, 0, call)
		} else {
			failure = t.perform(call, failure)
		}
	}
	*inner = append(*inner, waiting...)
	return failure
}

// withGrace returns the context for deferred calls, which outlasts ctx by what is left of the run's grace.
func (r *execution) withGrace(ctx context.Context) (_ context.Context, release func()) {
	graceCtx, end := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		cause := context.Cause(ctx)
		_, isLock := errors.AsType[stoppedByLock](cause)
		if fault.Is(cause, fault.Limit) || isLock || errors.Is(cause, run.ErrKilled) { // these get no grace
			end(cause)
			return
		}
		r.graceEnds.CompareAndSwap(nil, new(time.Now().Add(r.grace)))
		if clock.Sleep(graceCtx, time.Until(*r.graceEnds.Load())) == nil {
			end(fmt.Errorf("%w of %s: %w", run.ErrGraceOver, r.grace, cause))
		}
	})
	return graceCtx, func() { stop(); end(nil) }
}

// runDeferred runs every deferred call, ends what the script has left open, releases its lock, and then calls the
// cleanups. It returns the first failure, the script's included.
func (r *execution) runDeferred(ctx context.Context, first *Error) *Error {
	graceCtx, release := r.withGrace(ctx)
	defer release()
	defer func() {
		for _, cleanup := range slices.Backward(r.cleanups) {
			cleanup()
		}
	}()
	r.steps = 0
	r.phase(graceCtx, func(t *task) { first = t.endMain(first) })
	for {
		if first == nil && ctx.Err() != nil {
			first = &Error{err: stoppedBy(ctx, nil)}
		}
		if len(r.deferred) == 0 {
			break
		}
		r.phase(graceCtx, func(t *task) {
			call := r.deferred.pop()
			t.callers = call.site
			if !call.noted.MustWait() {
				first = t.perform(call, first)
			}
		})
	}
	r.phase(graceCtx, func(t *task) { first = t.releaseLock(t.endOpen(first)) })
	return first
}

// endOpen ends what the builtins have started and the script has not ended, newest first.
func (t *task) endOpen(first *Error) *Error {
	for {
		open, isOne := t.run.state.TakeOpen()
		if !isOne {
			return first
		}
		open.Site.Deferred = true
		err := t.block(open.What, open.Site, open.End)
		if err == nil {
			continue
		}
		opened := syntax.MakePosition(&open.Site.File, int32(open.Site.Line), 1) //nolint:gosec // it was an int32 before
		failure := t.failure(err, starlark.CallStack{{Name: topLevel, Pos: opened}})
		if first.isFailure() && first != t.run.rollBack {
			t.run.logger.ErrorContext(t.ctx, "at the end of the run: "+failure.Error())
		} else {
			first = failure
		}
	}
}
