package core

import (
	"context"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// depart queues the event for an object that was out of the set at version. The server says
// DELETED, with the old labels, whether the object was deleted or only stopped matching.
func (t *tracker) depart(ctx context.Context, last *Object, version string, resynced bool) error {
	event := Event{Type: Deleted, Object: last, Old: t.known[last.UID], Resynced: resynced}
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
	settle := sync.OnceValues(func() (Event, error) {
		defer func() { <-t.lookupSlots }()
		return t.settle(ctx, event, version)
	})
	t.lookups.Go(func() { _, _ = settle() })
	return t.enqueue(ctx, settle)
}

// settle tells Unmatched from Deleted by whether the same UID existed at version. A look at the
// present would call an object deleted that first lost its label, so it is only the last resort.
func (t *tracker) settle(ctx context.Context, event Event, version string) (Event, error) {
	r, err := t.client.selecting(t.request.resource, Selection{Namespace: event.Object.Namespace, Name: event.Object.Name})
	if err != nil {
		return event, err
	}
	r.query.Set("resourceVersion", version)
	r.query.Set("resourceVersionMatch", string(metav1.ResourceVersionMatchExact))

	retry := t.client.newRetrier("the watch of " + t.request.resource.Resource)
	retry.quiet = true // the tracker warns of the same outage
	for {
		found, _, err := t.client.list(ctx, r)
		switch {
		case err == nil:
			if len(found) > 0 && found[0].UID == event.Object.UID {
				event.Type, event.Object = Unmatched, found[0]
			}
			return event, nil
		case r.query.Has("resourceVersion") && (expired(err) || isKind(err, KindInvalid)):
			r.query.Del("resourceVersion")
			r.query.Del("resourceVersionMatch")
			event.Resynced = true
			continue
		}
		if err = retry.pause(ctx, err); isKind(err, KindNotFound) && !t.stillServed(ctx) {
			event.Resynced = true // its kind is gone
			return event, nil
		} else if err != nil {
			return event, err
		}
	}
}

// kindRemoved ends a watch whose resource is no longer found. Objects go with their definition,
// but not with one version of it.
func (t *tracker) kindRemoved(ctx context.Context) error {
	res := t.request.resource
	if len(t.known) > 0 && !t.stillServed(ctx) {
		for _, object := range slices.SortedFunc(maps.Values(t.known), compareNames) {
			if t.enqueue(ctx, settled(Event{Type: Deleted, Object: object, Old: object, Resynced: true})) != nil {
				break
			}
		}
	}
	t.client.kinds.replace(nil)
	return errorf(KindNotFound, "the cluster no longer serves %s at version %s", res.GroupResource(), res.Version)
}

// stillServed reports whether the watched kind may exist in another version.
func (t *tracker) stillServed(ctx context.Context) bool {
	served, err := t.client.discover(ctx)
	return err != nil || slices.ContainsFunc(served.resources, func(r resource) bool {
		return r.GroupResource() == t.request.resource.GroupResource() && r.Version != t.request.resource.Version
	})
}
