package runtime

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/run/clock"
)

const (
	taskKey = "kstar.task"
	// stepsPerCheck is how long a thread may compute before it looks at its context and limits.
	stepsPerCheck = 1000
)

// A task is one Starlark thread of a run.
type task struct {
	run     *execution
	ctx     context.Context //nolint:containedctx // builtins are called through the interpreter
	phase   context.Context //nolint:containedctx // ctx, less what a parallel cancels
	thread  *starlark.Thread
	callers starlark.CallStack // of the parallel that started it
	scope   *scope             // to which defer adds
	defers  bool               // it is within a deferred call
	counted uint64             // steps that have been added to the run's
	// libraryContext is nil outside a library's function. Its threads share it.
	libraryContext *string
	// slept is how long the sleeps would have taken that a preview has skipped. The thread's clock is ahead by that.
	slept time.Duration
	// turn is the thread's place among those of its run, for [clock.TakeTurn].
	turn time.Duration
}

// newTask returns a thread of parent, or with nil the first of a phase.
func (r *execution) newTask(ctx context.Context, parent *task, callers starlark.CallStack) *task {
	t := &task{run: r, ctx: ctx, phase: ctx, callers: callers, scope: &r.deferred}
	if parent != nil {
		t.phase, t.scope, t.defers, t.libraryContext = parent.phase, parent.scope, parent.defers, parent.libraryContext
		t.slept = parent.slept
	}
	t.thread = &starlark.Thread{
		OnMaxSteps: func(*starlark.Thread) { t.check() },
		Print: func(_ *starlark.Thread, message string) {
			if _, err := io.WriteString(r.stdout, message+"\n"); err != nil {
				if t.ctx.Err() != nil {
					t.abort(stoppedBy(t.ctx, nil))
				}
				t.abort(fmt.Errorf("print: %w", err))
			}
		},
	}
	t.thread.SetLocal(taskKey, t)
	startime.SetNow(t.thread, func() (time.Time, error) { return time.Now().Add(t.slept), nil })
	return t
}

// noteCaught tells a test of an error that the script goes on after.
func (t *task) noteCaught(failure *Error) {
	if caught := run.From(t.ctx).Hooks.Caught; caught != nil {
		caught(t.site(), failure)
	}
}

// lock takes the interpreter lock. The thread checks its context at its next step.
func (t *task) lock() {
	t.run.interpreter.Lock()
	t.run.current = t
	t.thread.SetMaxExecutionSteps(1)
}

func (t *task) unlock() { t.run.interpreter.Unlock() }

func (t *task) unlocked(fn func() error) error {
	t.unlock()
	defer t.lock()
	defer clock.TakeTurn(t.turn)
	return fn()
}

// check ends the thread if it is cancelled or past a limit, and schedules the next check.
func (t *task) check() {
	options := t.run.runtime.options
	t.run.steps += t.thread.Steps - t.counted
	t.counted = t.thread.Steps
	room := options.MaxCallDepth - len(t.callers) - t.thread.CallStackDepth()
	switch {
	case t.ctx.Err() != nil:
		t.abort(stoppedBy(t.ctx, nil))
	case room < 0:
		t.abort(fault.New(fault.Limit, "calls nest more than %d deep", options.MaxCallDepth).
			WithHint("look for a recursion that does not end"))
	case t.run.isOutOfSteps():
		t.abort(fault.Reword(run.ErrOutOfSteps, fault.Limit, "the script took more than %d steps", options.MaxSteps))
	}
	// A call takes at least one step, so the depth cannot pass its limit unseen.
	t.thread.SetMaxExecutionSteps(t.thread.Steps + uint64(min(room+1, stepsPerCheck)))
}

func (r *execution) isOutOfSteps() bool {
	return r.runtime.options.MaxSteps > 0 && r.steps > r.runtime.options.MaxSteps
}

// aborted is the panic that carries an error out through code that cannot return one.
// Thread.Cancel is noticed too late for that: print(*watch) would run on half of the events.
type aborted struct{ err *Error }

func (t *task) abort(err error) { panic(aborted{err: t.failure(err, t.thread.CallStack())}) }

// protect runs Starlark code, and turns its error, or any panic, into an *Error.
func (t *task) protect(fn func() error) (failure *Error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case aborted:
			failure = cause.err
		default:
			err := fmt.Errorf("a builtin panicked: %v", cause)
			if strings.Contains(err.Error(), "makeslice") {
				err = fault.New(fault.Limit, "a value is too large for memory")
			}
			failure = t.failure(err, t.thread.CallStack())
		}
	}()
	if err := fn(); err != nil {
		return t.failure(err, t.thread.CallStack())
	}
	return nil
}

func (t *task) call(
	fn starlark.Value, args starlark.Tuple, kwargs []starlark.Tuple,
) (value starlark.Value, failure *Error) {
	failure = t.protect(func() (err error) {
		value, err = starlark.Call(t.thread, fn, args, kwargs)
		return err
	})
	return value, failure
}

// site returns the innermost line that the thread is at, outside the libraries.
func (t *task) site() run.CallSite {
	for _, caller := range slices.Backward(slices.Concat(t.callers, t.thread.CallStack())) {
		if m := t.run.program.modules[caller.Pos.Filename()]; m != nil && !m.InLibrary {
			return run.CallSite{File: m.Path, Line: int(caller.Pos.Line), Deferred: t.defers}
		}
	}
	return run.CallSite{Deferred: t.defers}
}

// atSite returns the thread's context, with the line that the thread is at as its call site.
func (t *task) atSite() context.Context {
	return run.With(t.ctx, func(r *run.Run) { r.Site = t.site() })
}
