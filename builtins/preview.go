package builtins

import (
	"context"
	"errors"
	"fmt"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/local/files"
	"github.com/kstar-run/kstar/internal/preview"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

// A standIn is the Source of an opaque value: the call that has not been made, and what is known of its result.
type standIn struct {
	preview *preview.Preview
	entry   preview.Entry
	object  *object    // for which a wait was listed, or nil
	session *targetArg // where its commands go, or nil
}

// standInOf returns nil unless v is opaque.
func standInOf(v starlark.Value) *standIn {
	if value, isOpaque := v.(*data.Opaque); isOpaque {
		source, _ := value.Source.(*standIn)
		return source
	}
	return nil
}

// isPassedOn reports whether v is opaque, and may be the input of a command, as no command runs any more.
func isPassedOn(v starlark.Value) bool {
	source := standInOf(v)
	return source != nil && source.preview.HasChanged()
}

// newOpaque returns the result of a call that has been listed.
func newOpaque(call *runtime.Call, source *standIn) *data.Opaque {
	secrets, entry := run.From(call.Context()).Secrets, source.entry
	return &data.Opaque{
		Known: starlark.StringDict{}, Source: source, IsShown: secrets.IsShowing,
		Need: func(part string) {
			if source.preview.IsOver() {
				return
			}
			if part != "" {
				part += " of "
			}
			runtime.Abort(call, stopPreview(call, "needs %sthe result of the %s at %s:%d",
				part, entry.Action, entry.File, entry.Line))
		},
	}
}

// stopPreview ends it at the line that is running.
func stopPreview(call *runtime.Call, format string, args ...any) error {
	return runtime.Block(call, "", func(ctx context.Context) error { return preview.Of(ctx).Stop(ctx, format, args...) })
}

// orOpaque returns a builtin's Fn, which gives an opaque result for what the gate has listed and not done.
func orOpaque(builtin runtime.Builtin) builtinFn {
	fn, returns := builtin.Fn, builtin.Returns
	return func(call *runtime.Call) (starlark.Value, error) {
		value, err := fn(call)
		notDone, isNotDone := errors.AsType[*preview.NotDone](err)
		switch {
		case !isNotDone:
			return value, err
		case returns == "None":
			return nil, nil
		}
		source := &standIn{preview: preview.Of(call.Context()), entry: notDone.Entry}
		if unopened, isSession := value.(*session); isSession {
			source.session = &unopened.named
		}
		result := newOpaque(call, source)
		if describe := knownOf(returns); describe != nil {
			result.IsTrue = true
			err = describe(call, result)
			return result, err
		}
		return result, nil
	}
}

// knownOf returns what adds the attributes that a result of some type has, whatever the outcome. It is nil for plain
// data.
func knownOf(typeName string) func(*runtime.Call, *data.Opaque) error {
	return map[string]func(*runtime.Call, *data.Opaque) error{
		"result": knownOfResult, "process": knownOfProcess, "stream": knownOfStream, "session": knownOfSession,
		"response": func(*runtime.Call, *data.Opaque) error { return nil },
		"forward": func(_ *runtime.Call, forward *data.Opaque) error {
			return addMethods(forward, []runtime.Builtin{{Name: "close", Returns: "None"}}, nil)
		},
	}[typeName]
}

// knownOfResult takes a command to succeed if the script would otherwise not go on from here.
func knownOfResult(call *runtime.Call, result *data.Opaque) error {
	var check bool
	err := call.Unpack("check", &check)
	assumeSuccess(result, check)
	return err
}

func assumeSuccess(result *data.Opaque, check bool) {
	result.IsTrue = true
	result.Known["context"] = data.Optional(standInOf(result).entry.Context)
	if check {
		result.Known["ok"], result.Known["exit_code"] = starlark.True, starlark.MakeInt(0)
	}
}

func knownOfSession(_ *runtime.Call, opened *data.Opaque) error {
	_, methods := (&session{}).members()
	return addMethods(opened, methods, nil)
}

func knownOfStream(call *runtime.Call, stream *data.Opaque) error {
	var check bool
	if err := call.Unpack("check", &check); err != nil {
		return err
	}
	_, methods := (&streamValue{}).members()
	return addMethods(stream, methods, map[string]builtinFn{"wait": func(call *runtime.Call) (starlark.Value, error) {
		check, result := check, newOpaque(call, standInOf(stream))
		err := call.Unpack("check", &check)
		assumeSuccess(result, check)
		return result, err
	}})
}

func knownOfProcess(call *runtime.Call, started *data.Opaque) error {
	var id string
	if err := call.Unpack("id", &id); err != nil {
		return err
	}
	started.Known["id"] = starlark.String(id)
	list := func(action string) builtinFn {
		return func(call *runtime.Call) (starlark.Value, error) {
			return nil, listOnProcess(call, standInOf(started).entry, action, id)
		}
	}
	_, methods := (&process{}).members()
	return addMethods(started, methods, map[string]builtinFn{
		"wait": list("wait"), "kill": list("kill"), "discard": list("discard"),
	})
}

// listOnProcess lists a method's effect on a process that has not been started, and so has no way to the gate.
func listOnProcess(call *runtime.Call, start preview.Entry, action, id string) error {
	var file pathArg
	if action == "wait" {
		if err := call.Unpack("stdout_file", &file); err != nil {
			return err
		}
	}
	e := &effect.Effect{
		Name: action, ReadOnly: action == "wait" || !start.Changes, LeavesTrace: true, RunID: id,
		Target: effect.Target{Kind: "Pod", Namespace: start.Namespace, Name: start.Target, Container: start.Container},
	}
	list := func(ctx context.Context) error {
		return effect.Do(run.With(ctx, func(r *run.Run) { r.Context = start.Context }), e, nil)
	}
	if file == "" || file == "-" {
		return runtime.Block(call, "", list)
	}
	saving := files.Effect(effect.WriteFile, string(file))
	saving.WithoutFile = list
	return runtime.Block(call, "", func(ctx context.Context) error { return effect.Do(ctx, saving, nil) })
}

// addMethods gives an opaque value the methods that its type declares. One that is not among own does nothing, and its
// result is opaque too.
func addMethods(receiver *data.Opaque, methods []runtime.Builtin, own map[string]builtinFn) (err error) {
	for _, method := range methods {
		method.Fn, method.UsesOnlyCore = own[method.Name], true
		if method.Fn == nil {
			method.Fn = func(*runtime.Call) (starlark.Value, error) {
				return nil, &preview.NotDone{Entry: standInOf(receiver).entry}
			}
		}
		method.Fn = orOpaque(method)
		receiver.Known[method.Name], err = runtime.Method(method)
		if err != nil {
			return fmt.Errorf("%s: %w", method.Name, err)
		}
	}
	return nil
}

// observe calls wait, which waits for the next of what keeps coming, such as events or lines. After a change those are
// not what a real run would get, so a preview stops.
func observe(ctx context.Context, what string, wait func(context.Context) error) error {
	p := preview.Of(ctx)
	err := p.UntilChange(ctx, wait)
	if errors.Is(err, preview.ErrChanged) {
		return p.Stop(ctx, needsObservation, what)
	}
	return err
}

const needsObservation = "needs what %s would show after the changes"

// refuseAfterChange stops a preview that has come to a change before it opens what it could not observe.
func refuseAfterChange(call *runtime.Call, what string) error {
	if preview.Of(call.Context()).HasChanged() {
		return stopPreview(call, needsObservation, what)
	}
	return nil
}
