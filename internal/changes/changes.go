// Package changes keeps the promise of the error kind "unavailable": that nothing has changed, so that
// it is safe to try again. Work of several steps can break that promise when a later step is unavailable.
package changes

import (
	"context"
	"sync/atomic"

	"github.com/kstar-run/kstar/internal/fault"
)

// A Tracker knows whether some work of several steps has changed anything.
type Tracker struct {
	outer   *Tracker
	changed atomic.Bool
}

type key struct{}

// Track returns the context for such work. Trackers nest.
func Track(ctx context.Context) (context.Context, *Tracker) {
	outer, _ := ctx.Value(key{}).(*Tracker)
	tracker := &Tracker{outer: outer}
	return context.WithValue(ctx, key{}, tracker), tracker
}

// Note tells the trackers of ctx that a command or a write has ended with err, which may be nil.
func Note(ctx context.Context, err error) {
	if fault.Is(err, fault.Unavailable, fault.NotFound, fault.Conflict, fault.Invalid, fault.Forbidden, fault.Denied) {
		return // it was refused
	}
	for tracker, _ := ctx.Value(key{}).(*Tracker); tracker != nil; tracker = tracker.outer {
		tracker.changed.Store(true)
	}
}

// HasChanged reports whether a command or a write of the work may have happened.
func (t *Tracker) HasChanged() bool { return t.changed.Load() }

// Kind returns the kind with which the work must end, if its last step has failed with err.
func (t *Tracker) Kind(err error) string {
	if kind := fault.KindOf(err); kind != fault.Unavailable || !t.HasChanged() {
		return kind
	}
	return fault.Lost
}
