package watch

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// maxQueued is how many events may wait for the consumer before reading stops.
const maxQueued = 256

// A tracker is the half of a watch that faces the server: a list, a stream, and the last state of each UID.
type tracker struct {
	client   *api.Client
	resource kinds.Resource
	selector *api.Selector
	lifetime context.Context //nolint:containedctx // the watch's own, which its deadline does not end

	known   map[types.UID]*api.Object
	version string // of a list, an event or a bookmark; "" if it has expired
	cutOff  error  // why the server cannot be heard at present, or nil

	suspectsBuffering bool // the answer to the last request has begun late, or has stalled

	// queue holds the events in order. Each function waits until its event's type is known.
	queue       chan func() (Event, error)
	err         error // set before queue is closed
	lookups     sync.WaitGroup
	lookupSlots chan struct{}
	firstAnswer chan error // how the server met the first watch request
}

// newTracker lists the selection, and returns those objects and a tracker that goes on from there.
func newTracker(
	ctx context.Context, c *api.Client, res kinds.Resource, selection api.Selection,
) (*tracker, []*api.Object, error) {
	selector, err := c.NewSelector(ctx, res, selection)
	if err != nil {
		return nil, nil, err
	}
	selector.Request.BeginsWatch = true
	objects, version, err := selector.List(ctx)
	switch {
	case err != nil:
		return nil, nil, err
	case version == "":
		return nil, nil, fault.New(fault.Invalid, "%s cannot be watched: the server keeps no versions of them", res.Resource)
	case len(objects) == 0:
		selector.WarnIfName(ctx)
	}
	t := &tracker{
		client: c, resource: res, selector: selector, version: version,
		known:       map[types.UID]*api.Object{},
		queue:       make(chan func() (Event, error), maxQueued),
		lookupSlots: make(chan struct{}, maxLookups),
		firstAnswer: make(chan error, 1),
	}
	for _, object := range objects {
		t.known[object.UID] = object
	}
	return t, objects, nil
}

func (t *tracker) String() string { return "the watch of " + t.resource.Resource }

// deliver sends the initial objects and then the queue's events, and returns why there are no more.
func (t *tracker) deliver(initial []*api.Object, send func(Event) error) error {
	decodeAndSend := func(event Event) (err error) {
		if t.resource.Is(kinds.Pods) {
			event.Pod, err = event.Object.Pod()
			if err != nil {
				return err
			}
		}
		return send(event)
	}
	for i, object := range initial {
		if err := decodeAndSend(Event{Type: Added, Object: object, Initial: true, Midway: i < len(initial)-1}); err != nil {
			return err
		}
	}
	for next := range t.queue {
		event, err := next()
		if err == nil {
			err = decodeAndSend(event)
		}
		if err != nil {
			return err
		}
	}
	return t.err
}

// run queues events until ctx ends or the watch fails for good.
func (t *tracker) run(ctx context.Context) {
	defer t.lookups.Wait()
	defer close(t.queue)
	retry := t.client.NewRetrier(t.String())
	for t.err == nil {
		var err error
		if t.version == "" {
			err = t.resync(ctx)
		} else {
			err = t.follow(ctx, retry)
		}
		err = t.client.ExplainNotFound(ctx, t.resource, err)
		if err != nil && ctx.Err() == nil {
			t.cutOff = err
		}
		if api.IsExpired(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) {
			t.version, err = "", nil
		}
		t.err = retry.Pause(ctx, err)
	}
	switch {
	case errors.Is(t.err, api.ErrKindRemoved):
		t.departAll(ctx)
	case fault.Is(t.err, fault.Timeout) && t.cutOff != nil:
		// To end normally would say that nothing more happened.
		t.err = fault.New(fault.Unavailable,
			"%s timed out while it was cut off, and may have missed changes: %w", t, t.cutOff)
	}
}

// apply takes in one message of the server's.
func (t *tracker) apply(ctx context.Context, messageType string, raw []byte) error {
	if messageType == "ERROR" {
		failure := &apierrors.StatusError{}
		if json.Unmarshal(raw, &failure.ErrStatus) != nil {
			return api.Garbled(t.resource)
		}
		return api.Refused(int(failure.ErrStatus.Code), failure)
	}
	object, err := api.NewObject(t.resource, raw)
	if err != nil {
		return err
	}
	t.version = object.ResourceVersion
	switch messageType {
	case Added, Modified:
		t.client.NoteSeen(t.resource, object.Namespace, object.Name, object.UID)
		return t.change(ctx, object)
	case Deleted:
		return t.depart(ctx, Event{Object: object}, object.ResourceVersion)
	}
	return nil
}

// change queues the events for an object that the server says is in the set.
func (t *tracker) change(ctx context.Context, object *api.Object) error {
	owned := t.selector.Owned
	hadOwn := owned.HasOwn()
	if !owned.Counts(object) {
		return t.exclude(ctx, Event{Object: object})
	}
	if !hadOwn && owned.HasOwn() { // the workload's first pod of its own displaces those with no controller
		for _, other := range sorted(t.known) {
			if other.UID == object.UID {
				continue
			}
			if err := t.exclude(ctx, Event{Object: other, Midway: true}); err != nil {
				return err
			}
		}
	}
	return t.arrive(ctx, Event{Object: object})
}

// resync lists again, and queues the difference from what is known: departures first, so that an
// object that was replaced goes before its successor comes.
func (t *tracker) resync(ctx context.Context) error {
	objects, version, err := t.selector.List(ctx)
	if err != nil {
		return err
	}
	t.cutOff = nil
	gone := maps.Clone(t.known)
	changed := slices.DeleteFunc(objects, func(object *api.Object) bool {
		delete(gone, object.UID)
		return t.isKnown(object)
	})
	for i, object := range slices.Concat(sorted(gone), changed) {
		event := Event{Object: object, Resynced: true, Midway: i < len(gone)+len(changed)-1}
		if i < len(gone) {
			err = t.depart(ctx, event, version)
		} else {
			err = t.arrive(ctx, event)
		}
		if err != nil {
			return err
		}
	}
	t.version = version
	return nil
}

func sorted(objects map[types.UID]*api.Object) []*api.Object {
	return slices.SortedFunc(maps.Values(objects), api.CompareNames)
}

func (t *tracker) isKnown(object *api.Object) bool {
	old := t.known[object.UID]
	return old != nil && old.ResourceVersion == object.ResourceVersion
}

// arrive completes and queues the event for an object that is in the set.
func (t *tracker) arrive(ctx context.Context, event Event) error {
	if t.isKnown(event.Object) {
		return nil
	}
	event.Type, event.Old = Added, t.known[event.Object.UID]
	if event.Old != nil {
		event.Type = Modified
	}
	t.known[event.Object.UID] = event.Object
	return t.enqueue(ctx, settled(event))
}

// exclude completes and queues the event for an object that exists, and does not count.
func (t *tracker) exclude(ctx context.Context, event Event) error {
	event.Type, event.Old = Unmatched, t.known[event.Object.UID]
	if event.Old == nil {
		return nil
	}
	delete(t.known, event.Object.UID)
	return t.enqueue(ctx, settled(event))
}

func settled(event Event) func() (Event, error) {
	return func() (Event, error) { return event, nil }
}

func (t *tracker) enqueue(ctx context.Context, next func() (Event, error)) error {
	select {
	case t.queue <- next:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
