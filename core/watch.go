package core

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// An EventType says what happened to an object. Later releases may add more.
type EventType string

const (
	// Added means that the object is now in the watched set, because it was created or newly matches.
	Added EventType = "ADDED"
	// Modified means that it changed, and is still in the set.
	Modified EventType = "MODIFIED"
	// Unmatched means that it left the label or field selector, and existed after that change.
	Unmatched EventType = "UNMATCHED"
	// Deleted means that the object with that UID is gone.
	Deleted EventType = "DELETED"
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

	// midway is whether more events follow that belong to the same state of the server, as those of one
	// list do. Until the last of them, replaying the events gives a state that may never have existed.
	midway bool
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
type Watch struct {
	events   chan Event
	stop     context.CancelFunc
	workers  sync.WaitGroup
	err      error // set before events is closed
	timedOut bool  // likewise
	cutOff   error // why the server could not be heard at the end, or nil; set before Close returns
	closed   atomic.Bool
	initial  int // how many Initial events it begins with
}

// Watch watches objects of a kind as kubectl spells it, such as "pods", "cm" or "deployments.apps".
// No change after it returns is missed. The watch lasts until ctx ends or it is closed.
func (c *Client) Watch(ctx context.Context, kind string, options WatchOptions) (*Watch, error) {
	return c.watch(ctx, options, func(ctx context.Context) (resource, error) { return c.resolveKind(ctx, kind) })
}

func (c *Client) watchResource(ctx context.Context, res resource, selection Selection) (*Watch, error) {
	return c.watch(ctx, WatchOptions{Selection: selection}, func(context.Context) (resource, error) { return res, nil })
}

func (c *Client) watch(ctx context.Context, options WatchOptions, resolve func(context.Context) (resource, error)) (*Watch, error) {
	ctx, stop := context.WithCancel(ctx)
	live, endLive := ctx, stop
	if options.Timeout != 0 {
		live, endLive = context.WithTimeout(ctx, options.Timeout)
	}
	tracker, initial, err := c.track(live, options.Selection, resolve)
	if err != nil {
		endLive()
		stop()
		return nil, err
	}
	tracker.lifetime = ctx
	if options.SkipInitial {
		initial = nil
	}

	w := &Watch{events: make(chan Event), stop: stop, initial: len(initial)}
	w.workers.Go(func() {
		tracker.run(live)
		w.cutOff = tracker.cutOff
	})
	w.workers.Go(func() {
		defer close(w.events)
		defer stop()
		defer endLive()
		switch err := w.deliver(ctx, tracker, initial); {
		case w.closed.Load():
		case ctx.Err() != nil:
			w.err = interrupted(ctx, "watching %s", tracker.request.resource.Resource)
		case live.Err() != nil && isKind(err, KindTimeout):
			w.timedOut = true
		default:
			w.err = err
		}
	})
	// The right to list is not the right to watch, and a caller may act as soon as this returns.
	if err := <-tracker.firstAnswer; isKind(err, KindForbidden) || isKind(err, KindInvalid) {
		w.Close()
		return nil, err
	}
	return w, nil
}

// deliver passes the tracker's events on, and returns why there are no more.
func (w *Watch) deliver(ctx context.Context, t *tracker, initial []*Object) error {
	send := func(event Event) (err error) {
		if t.request.resource.GroupResource() == pods.GroupResource() {
			if event.Status, err = decodeStatus(event.Object, t.wording); err != nil {
				return err
			}
		}
		select {
		case w.events <- event:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for i, object := range initial {
		if err := send(Event{Type: Added, Object: object, Initial: true, midway: i < len(initial)-1}); err != nil {
			return err
		}
	}
	for next := range t.queue {
		event, err := next()
		if err != nil {
			return err
		}
		if err := send(event); err != nil {
			return err
		}
	}
	return t.err
}

// Events returns the channel of events. When it is closed, [Watch.Err] says why.
func (w *Watch) Events() <-chan Event { return w.events }

// Err returns, once Events is closed, what ended the watch. It is nil only after Close or Timeout.
func (w *Watch) Err() error { return w.err }

// TimedOut reports, once Events is closed, whether the watch ended by its Timeout.
func (w *Watch) TimedOut() bool { return w.timedOut }

// Close ends the watch and waits for its goroutines. It may be called again.
func (w *Watch) Close() {
	w.closed.Store(true)
	w.stop()
	w.workers.Wait()
}
