package runtime

import (
	"slices"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/run"
)

// load runs a file's top level, once in each run, and returns its globals, which stay mutable.
func (t *task) load(m *module) (starlark.StringDict, error) {
	if globals, done := t.run.loaded[m]; done {
		return globals, nil
	}
	globals, err := t.execute(m, t.run.runtime.predeclared)
	t.run.loaded[m] = globals
	return globals, err
}

func (t *task) execute(m *module, predeclared starlark.StringDict) (starlark.StringDict, error) {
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

// site returns the innermost line that the thread is at, outside the libraries.
func (t *task) site() run.CallSite {
	for _, caller := range slices.Backward(slices.Concat(t.callers, t.thread.CallStack())) {
		if m := t.run.program.modules[caller.Pos.Filename()]; m != nil && !m.InLibrary {
			return run.CallSite{File: m.Path, Line: int(caller.Pos.Line), Deferred: t.defers}
		}
	}
	return run.CallSite{Deferred: t.defers}
}
