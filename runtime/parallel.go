package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/preview"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/script/data"
)

// maxThreads is how many threads all the parallel calls of a run may have at a time.
const maxThreads = 10_000

var errSiblingFailed = errors.New("another item failed")

// A batch is one call of parallel. The interpreter lock guards it.
type batch struct {
	fn      starlark.Callable
	items   []starlark.Value
	results []starlark.Value
	next    int
	turn    time.Duration // of the latest thread to start
	failure *itemFailure
	cancel  func() // called at each failure
}

func parallel(call *Call) (starlark.Value, error) {
	var (
		b       batch
		items   starlark.Iterable
		limit   int
		onError string
	)
	if err := call.Unpack("fn", &b.fn, "items", &items, "limit", &limit, "on_error", &onError); err != nil {
		return nil, err
	}
	if limit < 1 {
		return nil, fmt.Errorf("limit: got %d, want 1 or more", limit)
	}
	if onError != "finish" && onError != "cancel" {
		return nil, fmt.Errorf(`on_error: got %q, want "finish" or "cancel"`, onError)
	}
	var err error
	b.items, err = data.Collect(items)
	if err != nil {
		return nil, err
	}
	b.results = make([]starlark.Value, len(b.items))

	r, parent := call.run, call.run.current
	threads := min(limit, len(b.items))
	if r.threads+threads > maxThreads {
		// Stop them all: in a recursion, each thread that ends would make room for another.
		err := fault.New(fault.Limit, "more than %d threads would run at once", maxThreads).
			WithHint("lower limit, or look for a recursion through parallel")
		r.stop(err)
		return nil, err
	}
	b.turn = time.Duration(r.threads)
	r.threads += threads
	defer func() { r.threads -= threads }()

	ctx, cancel := context.WithCancelCause(parent.ctx)
	defer cancel(nil)
	b.cancel = func() {
		if onError == "cancel" {
			cancel(errSiblingFailed)
		}
	}
	callers := slices.Concat(parent.callers, parent.thread.CallStack())
	var workers sync.WaitGroup
	for range threads {
		worker := r.newTask(ctx, parent, callers)
		workers.Go(func() { b.work(worker) })
	}
	_ = parent.unlocked(func() error { workers.Wait(); return nil })

	if b.failure != nil {
		return nil, b.failure.Error
	}
	return starlark.NewList(b.results), nil
}

func (b *batch) work(t *task) {
	t.lock()
	defer t.unlock()
	b.turn++
	t.turn = b.turn
	_ = t.unlocked(func() error { return nil }) // so that they start in that order too
	ctx := t.ctx
	// In a roll-back, an item that has come to a change must not keep the others from deferring their calls again.
	isRollingBack := t.run.journal.IsRollingBack() && !t.defers
	for (b.failure == nil || isRollingBack && ctx.Err() == nil) && b.next < len(b.items) {
		i := b.next
		b.next++
		var failure *Error
		var tracker *run.Changes
		t.ctx, tracker = run.TrackChanges(t.run.journal.InParallel(ctx, t.itemOf(b.fn, b.items[i:i+1], nil)))
		b.results[i], failure = t.call(b.fn, starlark.Tuple{b.items[i]}, nil)
		if failure == nil {
			continue
		}
		failure.items = append(failure.items, t.run.secrets.Hide(describeItem(i, b.items[i])))
		if isRollingBack {
			b.failure = cmp.Or(b.failure, &itemFailure{Error: failure})
			continue
		}
		b.cancel()
		other := &itemFailure{Error: failure, hasChanged: tracker.Any()}
		if b.failure == nil || severity(failure) > severity(b.failure.Error) {
			b.failure, other = other, b.failure
		}
		if other != nil && other.isWorthLogging(t, b.failure.Error) {
			item := other.items[len(other.items)-1]
			t.run.logger.WarnContext(t.ctx, fmt.Sprintf("parallel: %s failed too: %v", item, other.Error))
		}
	}
}

// describeItem names an item without showing it, as it may be a secret.
func describeItem(index int, item starlark.Value) string {
	if record, ok := item.(*data.Record); ok {
		if name, err := record.Attr("name"); err == nil {
			return fmt.Sprintf("item %d (%s)", index, data.Str(name))
		}
	}
	return fmt.Sprintf("item %d", index)
}

// severity decides which of several failures is raised: the first of the most severe. What cannot be
// caught must not hide behind what can, nor a failure behind exit(0).
func severity(failure *Error) int {
	exit, exited := failure.exit()
	switch {
	case errors.Is(failure, errSiblingFailed):
		return 0
	case exited && exit.code == 0:
		return 1
	case failure.Kind() != fault.Mistake:
		return 2
	}
	return 3
}

// An itemFailure is how one item has ended.
type itemFailure struct {
	*Error
	hasChanged bool // the item had begun a command or a write
}

// isWorthLogging reports whether a failure that is not raised tells something of its own item. It does not if
// the item was only stopped while it read or waited, or if it repeats what is wrong with the whole script.
func (f *itemFailure) isWorthLogging(t *task, raised *Error) bool {
	if stop, ok := errors.AsType[*stopped](f.Error); ok {
		return stop.detail != nil && (f.hasChanged || !fault.Is(stop.detail, fault.Canceled, fault.Timeout))
	}
	if _, exited := f.exit(); exited || errors.As(f.Error, new(*preview.Stop)) {
		return false
	}
	isOfScript := f.Kind() == fault.Mistake || t.phase.Err() != nil || t.run.isOutOfSteps()
	return !isOfScript || f.err.Error() != raised.err.Error()
}
