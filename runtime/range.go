package runtime

import (
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/script/data"
)

// A range of any length costs a script nothing, but to gather a huge one in memory would end the process, without
// its deferred calls. Starlark's methods and operators cannot be wrapped, so it is the range that refuses them.

// gatherers are those of Starlark's functions and methods that keep every item of what they iterate over.
var gatherers = []string{
	"enumerate", "list", "reversed", "set", "sorted", "tuple", "extend", "symmetric_difference", "union", "update",
}

// callUnlessAllAreHuge calls Starlark's function of the same name, whose result is as long as its shortest argument.
func callUnlessAllAreHuge(
	thread *starlark.Thread, fn *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
) (starlark.Value, error) {
	if len(args) > 0 && !slices.ContainsFunc(args, func(v starlark.Value) bool { return data.CheckLength(v) == nil }) {
		return nil, data.CheckLength(args[0])
	}
	standard, _ := starlark.Universe[fn.Name()].(*starlark.Builtin)
	return standard.CallInternal(thread, args, kwargs)
}

// A standardRange is what Starlark's own range can do.
type standardRange interface {
	starlark.Sequence
	starlark.Sliceable
	starlark.Comparable
	starlark.Container
}

// A limitedRange is a range that cannot be gathered if it is huge. Short ones have this type too, as Starlark's own
// cannot be compared with any other.
type limitedRange struct {
	standardRange
	run *execution
}

func newRange(
	thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
) (starlark.Value, error) {
	standard, _ := starlark.Universe["range"].(*starlark.Builtin)
	value, err := standard.CallInternal(thread, args, kwargs)
	made, isRange := value.(standardRange)
	t, inRun := thread.Local(taskKey).(*task)
	if !isRange || !inRun {
		return value, err
	}
	return limitedRange{standardRange: made, run: t.run}, nil
}

func (r limitedRange) Slice(start, end, step int) starlark.Value {
	r.standardRange, _ = r.standardRange.Slice(start, end, step).(standardRange)
	return r
}

func (r limitedRange) CompareSameType(op syntax.Token, other starlark.Value, depth int) (bool, error) {
	if limited, ok := other.(limitedRange); ok {
		other = limited.standardRange
	}
	return r.standardRange.CompareSameType(op, other, depth)
}

func (r limitedRange) Iterate() starlark.Iterator {
	items, tooLong := r.standardRange.Iterate(), data.CheckLength(r.standardRange)
	if tooLong == nil || r.run.current.thread.CallStackDepth() == 0 { // a host may iterate after the run
		return items
	}
	t := r.run.current
	switch caller := t.thread.DebugFrame(0).Callable().(type) {
	case *starlark.Function:
		return &loopIterator{Iterator: items, task: t, tooLong: tooLong}
	case *starlark.Builtin:
		if slices.Contains(gatherers, caller.Name()) {
			t.abort(tooLong)
		}
	}
	return items
}

// A loopIterator serves the interpreter itself. A loop takes steps between two items, and += and *args take none.
type loopIterator struct {
	starlark.Iterator
	task    *task
	tooLong error
	steps   uint64 // the thread's, at the last item
}

func (it *loopIterator) Next(item *starlark.Value) bool {
	if it.task.thread.Steps == it.steps {
		it.task.abort(it.tooLong)
	}
	it.steps = it.task.thread.Steps
	return it.Iterator.Next(item)
}
