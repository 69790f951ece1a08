package runtime

import (
	"maps"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/script/typing"
)

// load runs a file's top level, once in each run, and returns its globals, which stay mutable.
func (t *task) load(m *typing.File) (starlark.StringDict, error) {
	if globals, done := t.run.loaded[m]; done {
		return globals, nil
	}
	globals, err := t.execute(m, t.run.runtime.predeclared)
	t.run.loaded[m] = globals
	return globals, err
}

func (t *task) execute(m *typing.File, predeclared starlark.StringDict) (starlark.StringDict, error) {
	outer := t.thread.Load
	defer func() { t.thread.Load = outer }()
	t.thread.Load = func(_ *starlark.Thread, name string) (starlark.StringDict, error) {
		globals, err := t.load(m.Loads[name])
		if err != nil {
			return nil, t.failure(err, nil)
		}
		if m.Loads[name].InLibrary && !m.InLibrary {
			return exported(globals), nil
		}
		return globals, nil
	}
	return m.Code.Init(t.thread, predeclared)
}

// A libraryFunction is a function of a library such as @std, as a script sees it. To the script it is
// one call, like a builtin, so it must not end as "unavailable" once one of its steps has changed something.
type libraryFunction struct{ starlark.Callable }

// exported returns the globals of a library's file for a script that loads it.
func exported(globals starlark.StringDict) starlark.StringDict {
	globals = maps.Clone(globals)
	for name, value := range globals {
		if function, ok := value.(*starlark.Function); ok {
			globals[name] = libraryFunction{function}
		}
	}
	return globals
}

func (f libraryFunction) CallInternal(
	thread *starlark.Thread, args starlark.Tuple, kwargs []starlark.Tuple,
) (starlark.Value, error) {
	t, inRun := thread.Local(taskKey).(*task)
	if !inRun {
		return starlark.Call(thread, f.Callable, args, kwargs)
	}
	outer, outerContext := t.ctx, t.libraryContext
	defer func() { t.ctx, t.libraryContext = outer, outerContext }()
	t.libraryContext = new(string)
	var tracker *run.Changes
	t.ctx, tracker = run.TrackChanges(outer)

	value, failure := t.call(f.Callable, args, kwargs)
	if failure == nil {
		return value, nil
	}
	// A library declares no effects, so a read that was refused may have been made for a change.
	_ = effect.LogRefusal(t.atSite(), &effect.Effect{Name: f.Name()}, failure)
	if tracker.Any() {
		failure = failure.afterChange(f.Name())
	}
	return nil, failure
}
