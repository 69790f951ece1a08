package runtime

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/script/typing"
)

// A Call is one call of a [Builtin], and its handle on the run. A value that the builtin returns
// may keep it, to use [Block] and [Abort] whenever the same run calls into that value.
type Call struct {
	run       *execution
	name      string
	effect    Effect
	signature *signature
	bound     typing.Bound[starlark.Value, starlark.Tuple]
	context   string // of the kubeconfig, once the builtin has chosen a cluster
}

type builtinFn = func(*Call) (starlark.Value, error)

// newFunction is the one wrapper around every builtin.
func newFunction(name string, builtin Builtin) (starlark.Callable, error) {
	signature, err := parseSignature(builtin.Params)
	if err != nil {
		return nil, err
	}
	if builtin.Fn == nil {
		return nil, errors.New("it has no Fn")
	}
	return starlark.NewBuiltin(name, func(
		thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
	) (starlark.Value, error) {
		t, ok := thread.Local(taskKey).(*task)
		if !ok {
			return nil, fmt.Errorf("%s: called outside a run", name)
		}
		if t.ctx.Err() != nil {
			return nil, stoppedBy(t.ctx, nil)
		}
		bound, err := typing.Bind(signature.Params, args, kwargs, splitKeyword)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		call := &Call{run: t.run, name: name, effect: builtin.Effect, signature: signature, bound: bound}
		value, err := call.invoke(builtin)
		_, passing := errors.AsType[*Error](err)
		switch {
		case err != nil && !passing && t.ctx.Err() == nil && fault.KindOf(err) == fault.Mistake:
			return nil, fmt.Errorf("%s: %w", name, err)
		case err != nil && !passing:
			return nil, call.nameContext(err)
		case err != nil:
			return nil, err
		case value == nil:
			return starlark.None, nil
		}
		return value, nil
	}), nil
}

func splitKeyword(kwarg starlark.Tuple) (string, starlark.Value) { return data.Str(kwarg[0]), kwarg[1] }

// Method returns a builtin as a value, for an attribute of what another builtin has returned.
// If it is named close and is [Builtin.UsesOnlyCore], it is taken to end a connection, so no roll-back calls it.
func Method(builtin Builtin) (starlark.Value, error) {
	method, err := newFunction(builtin.Name, builtin)
	if err == nil && builtin.UsesOnlyCore && strings.HasSuffix("."+builtin.Name, ".close") {
		return closer{method}, nil
	}
	return method, err
}

// Rest returns what *args and **kwargs received.
func (c *Call) Rest() (args starlark.Tuple, kwargs []starlark.Tuple) {
	return c.bound.Args, c.bound.Kwargs
}

// Context returns the context of the thread that is running, for its values, which include those of the
// context that [Runtime.Run] was given. Call it only outside [Block].
func (c *Call) Context() context.Context { return c.inContext() }

// Logger returns the run's log. A line that is logged with [Call.Context] shows none of the run's secrets.
func (c *Call) Logger() *slog.Logger { return c.run.logger }

// Stdout returns where print writes. It is safe for concurrent use.
func (c *Call) Stdout() io.Writer { return c.run.stdout }

// Stderr returns the run's second output. It is safe for concurrent use.
func (c *Call) Stderr() io.Writer { return c.run.stderr }

// Cleanup has fn called when the run ends, after the script's deferred calls, and after its streams and sessions.
func (c *Call) Cleanup(fn func()) { c.run.cleanups = append(c.run.cleanups, fn) }

// Finally has fn called after all of the script's deferred calls, and as one of them. Unlike with
// [Call.Cleanup] it may [Block], within their time, and its error fails a run that was good.
func (c *Call) Finally(fn func(*Call) error) {
	// This declaration has no parameters, so it cannot be refused.
	function, _ := newFunction("cleanup", Builtin{Fn: func(call *Call) (starlark.Value, error) { return nil, fn(call) }})
	c.run.deferred = slices.Insert(c.run.deferred, 0, c.run.deferCall(function))
}

// Block calls fn without the interpreter lock, so that the script's other threads run meanwhile.
// fn must not touch Starlark values, and must return soon after its context ends.
// If it takes long, the log says that the script is waiting for what, such as "pod web-0".
func Block(call *Call, what string, fn func(context.Context) error) error {
	t := call.run.current
	ctx := run.With(call.inContext(), func(r *run.Run) { r.Site, r.Reader = t.site(), call.reader() })
	return t.blockIn(ctx, what, fn)
}

// block is [Block] for the runtime's own work.
func (t *task) block(what string, site run.CallSite, fn func(context.Context) error) error {
	return t.blockIn(run.With(t.ctx, func(r *run.Run) { r.Site, r.Reader = site, "" }), what, fn)
}

func (t *task) blockIn(ctx context.Context, what string, fn func(context.Context) error) error {
	if r := run.From(ctx); what != "" && !r.Hooks.NoWaitNotices {
		if name := r.ContextToName(); name != "" {
			what += fmt.Sprintf(" in the context %q", name)
		}
		defer t.run.waits.begin(t.run.secrets.Redact(what))()
	}
	err := t.unlocked(func() error { return fn(ctx) })
	if err != nil && t.ctx.Err() != nil {
		return stoppedBy(t.ctx, err)
	}
	return err
}

// Predicate returns a script's function as a Go one, which reports whether its result is true. Call that only
// from within the builtin's [Block], on the same goroutine, and pass its error on as it is.
func (c *Call) Predicate(fn starlark.Callable) func(args ...starlark.Value) (bool, error) {
	t := c.run.current
	return func(args ...starlark.Value) (bool, error) {
		t.lock()
		defer t.unlock()
		value, failure := t.call(fn, args, nil)
		if failure != nil {
			return false, failure
		}
		return bool(value.Truth()), nil
	}
}

// Caller returns the way to call a script's functions after the builtin has returned, from any goroutine that is
// not running the script. Each call is a thread of its own, and fails once the script has ended.
func (c *Call) Caller() func(fn starlark.Callable) error {
	parent := c.run.current
	ctx, callers := withDefaults(parent.phase, parent.within()), slices.Concat(parent.callers, parent.thread.CallStack())
	return func(fn starlark.Callable) error {
		t := c.run.newTask(ctx, nil, callers)
		t.lock()
		defer t.unlock()
		if _, failure := t.call(fn, nil, nil); failure != nil {
			return failure
		}
		return nil
	}
}

// Abort raises err in the script from a place that cannot return one: an iterator's Next.
// It does not return. Call it only from the goroutine on which the script called in.
func Abort(call *Call, err error) { call.run.current.abort(call.nameContext(err)) }
