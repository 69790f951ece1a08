package run

import (
	"context"
	"sync/atomic"

	"github.com/kstar-run/kstar/internal/fault"
)

// Changes know whether some work of several steps has changed anything. They keep the promise of the error kind
// "unavailable": that nothing has changed, so that it is safe to try again. A later step that is unavailable would
// break it.
type Changes struct {
	outer *Changes
	count atomic.Int64 // of those that are under way, or may have happened
}

// TrackChanges returns the context for such work. What it changes counts for any work around it too.
func TrackChanges(ctx context.Context) (context.Context, *Changes) {
	changes := &Changes{}
	return With(ctx, func(r *Run) { changes.outer, r.changes = r.changes, changes }), changes
}

// BeginChange counts a change from now on, unless end is then told that it cannot have happened.
func (r Run) BeginChange() (end func(mayHaveHappened bool)) {
	r.changes.add(1)
	return func(mayHaveHappened bool) {
		if !mayHaveHappened {
			r.changes.add(-1)
		}
	}
}

func (c *Changes) add(delta int64) {
	for ; c != nil; c = c.outer {
		c.count.Add(delta)
	}
}

// Any reports whether the work may have changed something.
func (c *Changes) Any() bool { return c.count.Load() > 0 }

// Kind returns the kind with which the work must end, if its last step has failed with err.
func (c *Changes) Kind(err error) string {
	if fault.Is(err, fault.Unavailable) && c.Any() {
		return fault.Lost
	}
	return fault.KindOf(err)
}
