package core

import (
	"context"
	"errors"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// depart queues the event for an object that was out of the set at version. The server says
// DELETED, with the old labels, whether the object was deleted or only stopped matching. event has its flags.
func (t *tracker) depart(ctx context.Context, last *Object, version string, event Event) error {
	event.Type, event.Object, event.Old = Deleted, last, t.known[last.UID]
	if event.Old == nil {
		return nil
	}
	delete(t.known, last.UID)
	if !t.selection.canBeLeft() {
		return t.enqueue(ctx, settled(event))
	}

	// Lookups overlap, so that many departures do not cost as many round trips in a row.
	// The queue keeps them in order.
	select {
	case t.lookupSlots <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	var err error
	done := make(chan struct{})
	t.lookups.Go(func() {
		defer close(done)
		event, err = t.settle(ctx, event, version)
		<-t.lookupSlots
	})
	return t.enqueue(ctx, func() (Event, error) {
		<-done
		return event, err
	})
}

// settle tells Unmatched from Deleted by whether the same UID existed at version. A look at the
// present would call an object deleted that first lost its label, so it is only the last resort.
func (t *tracker) settle(ctx context.Context, event Event, version string) (Event, error) {
	r, err := t.client.selecting(ctx, t.request.resource, Selection{Namespace: event.Object.Namespace, Name: event.Object.Name})
	if err != nil {
		return event, err
	}
	r.query.Set("resourceVersion", version)
	r.query.Set("resourceVersionMatch", string(metav1.ResourceVersionMatchExact))

	retry := t.client.newRetrier("the watch of " + t.request.resource.Resource)
	retry.quiet = true // the tracker warns of the same outage
	for {
		found, _, err := t.client.list(t.lifetime, r) // the event has arrived, so it outlasts the watch's timeout
		switch {
		case err == nil:
			if i := slices.IndexFunc(found, func(o *Object) bool { return o.UID == event.Object.UID }); i >= 0 {
				event.Type, event.Object = Unmatched, found[i]
			}
			return event, nil
		case r.query.Has("resourceVersion") && (expired(err) || isKind(err, KindInvalid)):
			r.query.Del("resourceVersion")
			r.query.Del("resourceVersionMatch")
			event.Resynced = true
			continue
		}
		if err = t.client.checkNotFound(ctx, t.request.resource, err); errors.Is(err, errKindRemoved) {
			event.Resynced = true
			return event, nil
		}
		if stop := retry.pause(ctx, err); isKind(stop, KindTimeout) {
			return event, errorf(KindUnavailable, "the watch timed out before it could tell whether %s was deleted: %w", event.Object.Name, err)
		} else if stop != nil {
			return event, stop
		}
	}
}

// departAll queues the end of the objects that went with the definition of their kind.
func (t *tracker) departAll(ctx context.Context) {
	for _, object := range slices.SortedFunc(maps.Values(t.known), compareNames) {
		if t.enqueue(ctx, settled(Event{Type: Deleted, Object: object, Old: object, Resynced: true})) != nil {
			return
		}
	}
}
