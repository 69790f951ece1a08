package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/preview"
	"github.com/kstar-run/kstar/internal/run/clock"
	"github.com/kstar-run/kstar/internal/script/data"
)

func controlBuiltins() []Builtin {
	return []Builtin{
		{
			Name: "catch", Returns: "tuple[T | None, error | None]", Params: "fn: function[T], *args, **kwargs",
			Fn: withFunction(passArgumentsApart, catch),
			Doc: "Calls `fn` and returns `(value, None)`, or `(None, err)` if it fails. `err` has `.kind`, " +
				"`.message`, `.hint` and `.result`, which is what a command had produced, or `None`. Mistakes in " +
				"the script (a wrong name, type, argument, key or index), `exit`, Ctrl-C and `--deadline` are never caught.",
		},
		{
			Name: "fail", Returns: "None", Params: `*message, sep=" ", kind: string = None, exit_code: int = None`, Fn: fail,
			Doc: "Raises an error, of kind `script` unless `kind` names another. `exit_code`, from 1 to 255, is " +
				"kstar's status if nothing catches it. `fail(err)` raises a caught error again.",
		},
		{
			Name: "exit", Returns: "None", Params: "code=0, value: any = None", Fn: exit,
			Doc: "Ends the script with a status from 0 to 255. `value` is printed as `main`'s result would be. " +
				"Deferred calls still run.",
		},
		{
			Name: "parallel", Returns: "list[T]", Params: `fn: function[T, U], items: iterable[U], *, limit=32, ` +
				`on_error: "finish" | "cancel" = "finish"`, Fn: parallel,
			Doc: "Collects the items, calls `fn(item)` for up to `limit` of them at a time, and returns the " +
				"results in order. After a failure no new item starts, the running ones `\"finish\"` or " +
				"`\"cancel\"`, and the first error is raised, unless a later one cannot be caught. Each other item " +
				"that has failed is logged.\n\n" +
				"One thread runs Starlark at a time, and gives way only while a builtin waits. So threads may " +
				"share lists and dicts, but `d[k] += blocking()` loses updates: return values instead.",
		},
		{
			Name: "sleep", Returns: "None", Params: "duration: duration", Doc: "Waits for a duration.",
			Fn: withArgument("duration", sleep),
		},
	}
}

func catch(call *Call, fn starlark.Callable) (starlark.Value, error) {
	t := call.run.current
	value, failure := t.call(fn, call.bound.Args, call.bound.Kwargs)
	switch {
	case failure == nil:
		return starlark.Tuple{value, starlark.None}, nil
	case failure.Kind() == fault.Mistake || t.ctx.Err() != nil:
		return nil, failure
	}
	t.noteCaught(failure)
	return starlark.Tuple{starlark.None, failure.value()}, nil
}

// value returns the error as scripts see it.
func (e *Error) value() starlark.Value {
	var result starlark.Value = starlark.None
	var produced interface{ Result() starlark.Value }
	if errors.As(e, &produced) {
		result = produced.Result()
	}
	return &data.Record{TypeName: "error", Source: e, Fields: []data.Field{
		{Name: "kind", Type: kindType, Value: data.Optional(e.Kind())},
		{Name: "message", Value: starlark.String(e.err.Error())},
		{Name: "hint", Type: "string | None", Value: data.Optional(e.remedy()), Quiet: true},
		{Name: "result", Type: "any", Value: result, Quiet: true},
		{Name: "cause", Type: causeType, Value: starlark.String(e.cause()), Quiet: true, Unlisted: true},
	}}
}

var (
	kindType  = oneOf(fault.Kinds()...) + " | None"
	causeType = oneOf(append(fault.Kinds(), causeSignal, causeDeadline, causeMistake, causeRollBack, fault.Canceled)...)
)

func oneOf(choices ...string) string { return `"` + strings.Join(choices, `" | "`) + `"` }

const passArgumentsApart = "pass the function and its arguments apart: f, a, b and not f(a, b)"

// withFunction returns the Fn of a builtin that takes a function, fn. hint is for a script that has passed a
// function's result in its place.
func withFunction(hint string, use func(*Call, starlark.Callable) (starlark.Value, error)) builtinFn {
	return func(call *Call) (starlark.Value, error) {
		value := call.bound.Values[call.signature.Index("fn")]
		fn, isCallable := value.(starlark.Callable)
		if !isCallable {
			return nil, fault.New(fault.Mistake, "fn: got %s, want function", value.Type()).WithHint("%s", hint)
		}
		return use(call, fn)
	}
}

// A raised error is one that fail made.
type raised struct {
	error
	exitCode int // 0 for that of its kind
}

func (r raised) Unwrap() error { return r.error }
func (r raised) ExitCode() int { return r.exitCode }

func fail(call *Call) (starlark.Value, error) {
	var separator, kind string
	exitCode := -1
	if err := call.Unpack("sep", &separator, "kind", &kind, "exit_code", &exitCode); err != nil {
		return nil, err
	}
	if err := fault.CheckKind(cmp.Or(kind, fault.Script)); err != nil {
		return nil, fmt.Errorf("kind: %w", err)
	}
	if exitCode < -1 || exitCode == 0 || exitCode > 255 {
		return nil, fmt.Errorf("exit_code: got %d, want 1 to 255", exitCode)
	}

	words := make([]string, len(call.bound.Args))
	for i, arg := range call.bound.Args {
		call.run.secrets.Showing(func() { words[i] = data.Str(arg) })
		if record, ok := arg.(*data.Record); ok {
			if caught, ok := record.Source.(*Error); ok {
				if len(call.bound.Args) == 1 && kind == "" && exitCode < 0 {
					return nil, caught
				}
				words[i] = caught.err.Error()
			}
		}
	}
	message := cmp.Or(strings.Join(words, separator), "failed")
	if p := preview.Of(call.Context()); p != nil && strings.Contains(message, data.NotKnown) { // a script could catch it
		return nil, Block(call, "", func(ctx context.Context) error {
			return p.Stop(ctx, "fails with the result of a call that was not made")
		})
	}
	return nil, raised{error: fault.New(cmp.Or(kind, fault.Script), "%s", message), exitCode: max(exitCode, 0)}
}

func exit(call *Call) (starlark.Value, error) {
	request := &exitRequest{value: starlark.None}
	if err := call.Unpack("code", &request.code, "value", &request.value); err != nil {
		return nil, err
	}
	if request.code < 0 || request.code > 255 {
		return nil, fmt.Errorf("code: got %d, want 0 to 255", request.code)
	}
	return nil, request
}

func sleep(call *Call, duration time.Duration) (starlark.Value, error) {
	t := call.run.current
	return nil, Block(call, "a sleep of "+duration.String(), func(ctx context.Context) error {
		if p := preview.Of(ctx); p.HasChanged() {
			t.slept += duration
			return p.SkipSleep(ctx, duration)
		}
		return clock.Sleep(ctx, duration)
	})
}
