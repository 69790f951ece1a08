package core

import (
	"context"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/watch"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// An EventType says what happened to an object. Later releases may add more.
type EventType string

const (
	// Added means that the object is now in the watched set, because it was created or newly matches.
	Added EventType = watch.Added
	// Modified means that it changed, and is still in the set.
	Modified EventType = watch.Modified
	// Unmatched means that it left the label or field selector, and existed after that change.
	Unmatched EventType = watch.Unmatched
	// Deleted means that the object with that UID is gone.
	Deleted EventType = watch.Deleted
)

// An Event is one change to the watched set.
type Event struct {
	Type EventType
	// Object is the new state: for Unmatched the one that no longer matches, for Deleted the last.
	Object *Object
	// Old is the state that the watch saw before, or nil.
	Old *Object
	// Status is that of Object, if it is a pod.
	Status *Status
	// Initial is whether the object was there when the watch began.
	Initial bool
	// Resynced is whether the event was worked out from the present state, because the server's
	// history was gone. Changes in between are then unknown.
	Resynced bool
}

func (v minorVersion) newEvent(e watch.Event) Event {
	return Event{
		Type: EventType(e.Type), Object: newObject(e.Object), Old: newObject(e.Old), Status: v.statusIn(e),
		Initial: e.Initial, Resynced: e.Resynced,
	}
}

// WatchOptions configure a watch.
type WatchOptions struct {
	Selection
	// SkipInitial leaves out the Added events for the objects that are there at the start.
	SkipInitial bool
	// Timeout, if not zero, ends the watch, after what had arrived has been delivered.
	// That is no error, unless the watch is cut off from the server at the time.
	Timeout time.Duration
}

// A Watch delivers the changes to a set of objects in order, each once, so that replaying them
// gives the cluster's state. It reconnects by itself for up to five minutes. When the server has
// dropped the history, it lists again and reports the difference.
//
// It holds the last state of each object in the set, and a bounded number of events. A consumer
// that falls far behind gets resynced events in place of each single change.
type Watch struct{ watch *watch.Watch[Event] }

// Watch watches objects of a kind as kubectl spells it, such as "pods", "cm" or "deployments.apps".
// No change after it returns is missed. The watch lasts until ctx ends or it is closed.
func (c *Client) Watch(ctx context.Context, kind string, options WatchOptions) (*Watch, error) {
	internal := watch.Options{Selection: options.internal(), SkipInitial: options.SkipInitial}
	if options.Timeout != 0 {
		internal.Deadline = time.Now().Add(options.Timeout)
	}
	starting, cancel := watch.Until(ctx, internal.Deadline)
	defer cancel()
	res, err := c.kinds.ResolveKind(starting, kind)
	var version minorVersion
	if err == nil && res.Is(kinds.Pods) {
		version, err = c.version(starting, options.Namespace)
	}
	if err != nil {
		return nil, public(err)
	}
	w, err := watch.Start(ctx, c.api, res, internal, version.newEvent)
	if err != nil {
		return nil, public(err)
	}
	return &Watch{w}, nil
}

// Events returns the channel of events. When it is closed, [Watch.Err] says why.
func (w *Watch) Events() <-chan Event { return w.watch.Events }

// Err returns, once Events is closed, what ended the watch. It is nil only after Close or Timeout.
func (w *Watch) Err() error { return public(w.watch.Err) }

// TimedOut reports, once Events is closed, whether the watch ended by its Timeout.
func (w *Watch) TimedOut() bool { return w.watch.TimedOut }

// Close ends the watch and waits for its goroutines. It may be called again.
func (w *Watch) Close() { w.watch.Close() }
