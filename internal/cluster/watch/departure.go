package watch

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/fault"
)

// maxLookups is how many departures are looked into at a time.
const maxLookups = 32

// depart completes and queues the event for an object that was out of the set at version. The server says
// DELETED, with the old labels, whether the object was deleted or only stopped matching.
func (t *tracker) depart(ctx context.Context, event Event, version string) error {
	event.Type, event.Old = Deleted, t.known[event.Object.UID]
	if event.Old == nil {
		return nil
	}
	delete(t.known, event.Object.UID)
	if t.selector.Labels == "" && t.selector.Fields == "" { // no object can leave such a set, and go on existing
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

// settle tells Unmatched from Deleted by whether the same UID existed at version. A look at the present
// would call an object deleted that first lost its label, so it is only the last resort.
func (t *tracker) settle(ctx context.Context, event Event, version string) (Event, error) {
	byName, err := t.client.NewSelector(ctx, t.resource, api.Selection{
		Namespace: event.Object.Namespace, Name: event.Object.Name,
	})
	if err != nil {
		return event, err
	}
	query := byName.Request.Query
	query.Set("resourceVersion", version)
	query.Set("resourceVersionMatch", string(metav1.ResourceVersionMatchExact))
	retry := t.client.NewRetrier(t.String())
	retry.Quiet = true // the tracker warns of the same outage
	for {
		found, _, err := byName.List(t.lifetime) // the event has arrived, so it outlasts the watch's deadline
		switch {
		case err == nil:
			if i := slices.IndexFunc(found, func(o *api.Object) bool { return o.UID == event.Object.UID }); i >= 0 {
				event.Type, event.Object = Unmatched, found[i]
			}
			return event, nil
		case query.Has("resourceVersion") && (api.IsExpired(err) || fault.Is(err, fault.Invalid)):
			query.Del("resourceVersion")
			query.Del("resourceVersionMatch")
			event.Resynced = true
			continue
		}
		err = t.client.ExplainNotFound(ctx, t.resource, err)
		if errors.Is(err, api.ErrKindRemoved) {
			event.Resynced = true
			return event, nil
		}
		if stop := retry.Pause(ctx, err); fault.Is(stop, fault.Timeout) {
			return event, fault.New(fault.Unavailable, "the watch timed out before it could tell whether %s was deleted: %w",
				event.Object.Name, err)
		} else if stop != nil {
			return event, stop
		}
	}
}

// departAll queues the end of the objects that went with the definition of their kind.
func (t *tracker) departAll(ctx context.Context) {
	for _, object := range sorted(t.known) {
		if t.enqueue(ctx, settled(Event{Type: Deleted, Object: object, Old: object, Resynced: true})) != nil {
			return
		}
	}
}
