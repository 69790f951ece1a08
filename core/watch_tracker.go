package core

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// maxQueued is how many events may wait for the consumer before reading stops.
	maxQueued = 256
	// maxLookups is how many departures are looked into at a time.
	maxLookups = 32
)

// A tracker is the half of a watch that faces the server: a list, a stream and a memory of UIDs.
type tracker struct {
	client    *Client
	selection Selection
	owner     *ownerFilter
	request   request
	wording   uint
	lifetime  context.Context //nolint:containedctx // the watch's own, which its timeout does not end

	known   map[types.UID]*Object
	version string // of a list, an event or a bookmark; "" if it has expired
	cutOff  error  // why the server cannot be heard at present, or nil

	// queue holds the events in order. Each function waits until its event is settled.
	queue       chan func() (Event, error)
	err         error // set before queue is closed
	lookups     sync.WaitGroup
	lookupSlots chan struct{}

	firstAnswer chan error // how the server met the first watch request
}

// track lists the selection, and returns a tracker that goes on from there.
func (c *Client) track(ctx context.Context, selection Selection, resolve func(context.Context) (resource, error)) (*tracker, []*Object, error) {
	res, err := resolve(ctx)
	if err != nil {
		return nil, nil, err
	}
	t := &tracker{
		client:      c,
		selection:   selection,
		owner:       newOwnerFilter(res, selection),
		known:       map[types.UID]*Object{},
		queue:       make(chan func() (Event, error), maxQueued),
		lookupSlots: make(chan struct{}, maxLookups),
		firstAnswer: make(chan error, 1),
	}
	if t.request, err = c.selecting(ctx, res, selection); err != nil {
		return nil, nil, err
	}
	if res.GroupResource() == pods.GroupResource() {
		if t.wording, err = c.wording(ctx, selection.Namespace); err != nil {
			return nil, nil, err
		}
	}
	objects, version, err := t.list(ctx)
	if err != nil {
		return nil, nil, err
	}
	if version == "" {
		return nil, nil, errorf(KindInvalid, "%s cannot be watched: the server keeps no versions of them", res.Resource)
	}
	c.warnIfName(ctx, selection, len(objects))
	t.version = version
	for _, object := range objects {
		t.known[object.UID] = object
	}
	slices.SortFunc(objects, compareNames)
	return t, objects, nil
}

func (t *tracker) list(ctx context.Context) ([]*Object, string, error) {
	objects, version, err := t.client.list(ctx, t.request)
	if err == nil {
		objects, err = keepOwned(ctx, t.client, t.owner, t.selection, objects, itself)
	}
	return objects, version, err
}

// run queues events until ctx ends or the watch fails for good.
func (t *tracker) run(ctx context.Context) {
	defer t.lookups.Wait()
	defer close(t.queue)
	retry := t.client.newRetrier("the watch of " + t.request.resource.Resource)
	for t.err == nil {
		var err error
		if t.version == "" {
			err = t.resync(ctx)
		} else {
			err = t.follow(ctx, retry)
		}
		if err = t.client.checkNotFound(ctx, t.request.resource, err); err != nil && ctx.Err() == nil {
			t.cutOff = err
		}
		if expired(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) {
			t.version, err = "", nil
		}
		t.err = retry.pause(ctx, err)
	}
	switch {
	case errors.Is(t.err, errKindRemoved):
		t.departAll(ctx)
	case isKind(t.err, KindTimeout) && t.cutOff != nil:
		// To end normally would say that nothing more happened.
		t.err = errorf(KindUnavailable, "%s timed out while it was cut off, and may have missed changes: %w", retry.what, t.cutOff)
	}
}

// follow reads one watch request. It returns nil if the server ended it in good order.
func (t *tracker) follow(ctx context.Context, retry *retrier) error {
	timing := t.client.timing
	r := t.request
	r.query = maps.Clone(r.query)
	r.query.Set("watch", "true")
	r.query.Set("allowWatchBookmarks", "true")
	r.query.Set("resourceVersion", t.version)
	r.query.Set("timeoutSeconds", strconv.Itoa(int(math.Ceil(timing.watchTerm.Seconds()))))

	// HTTP/1.1 has no pings. A server that outstays the term that it was given cannot be heard.
	patience := timing.watchTerm + timing.watchGrace
	requestCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(patience, cancel)
	defer silence.Stop()
	broken := func(err error) error {
		if requestCtx.Err() != nil && ctx.Err() == nil {
			t.client.dropIdleConnections()
			return errorf(KindUnavailable, "the connection was silent for %s", patience)
		}
		return err
	}

	body, err := t.client.open(requestCtx, r)
	select {
	case t.firstAnswer <- err:
	default:
	}
	if err != nil {
		return broken(err)
	}
	defer body.Close()
	t.cutOff = nil
	defer retry.connected(ctx)()
	for decoder := json.NewDecoder(body); ; silence.Reset(patience) {
		var change struct {
			Type   watch.EventType
			Object json.RawMessage
		}
		err := decoder.Decode(&change)
		silence.Stop() // a slow consumer is not a silent server
		if errors.Is(err, io.EOF) {
			retry.progressed()
			return nil
		}
		if err != nil {
			return broken(errorf(KindUnavailable, "the connection was cut: %w", err))
		}
		t.client.noteSecrets(ctx, r.resource, change.Object)
		if err := t.apply(ctx, change.Type, change.Object); err != nil {
			return err
		}
		retry.progressed()
	}
}

func (t *tracker) apply(ctx context.Context, change watch.EventType, raw []byte) error {
	if change == watch.Error {
		failure := &apierrors.StatusError{}
		if json.Unmarshal(raw, &failure.ErrStatus) != nil {
			return notAPI(t.request.resource)
		}
		return refused(int(failure.ErrStatus.Code), failure)
	}
	object, err := newObject(t.request.resource, raw)
	if err != nil {
		return err
	}
	t.version = object.ResourceVersion
	switch change {
	case watch.Added, watch.Modified:
		t.client.shells.saw(t.request.resource, object.Namespace, object.Name, object.UID)
		return t.change(ctx, object)
	case watch.Deleted:
		return t.depart(ctx, object, object.ResourceVersion, Event{})
	}
	return nil
}

// change queues the events for an object that the server says is in the set.
func (t *tracker) change(ctx context.Context, object *Object) error {
	hadOwn := t.owner == nil || t.owner.hasOwn
	if !t.owner.counts(object) {
		return t.exclude(ctx, object, Event{})
	}
	var displaced []*Object // by the workload's first pod of its own
	if !hadOwn && t.owner.hasOwn {
		displaced = slices.SortedFunc(maps.Values(t.known), compareNames)
	}
	for _, other := range displaced {
		if other.UID != object.UID {
			if err := t.exclude(ctx, other, Event{midway: true}); err != nil {
				return err
			}
		}
	}
	return t.arrive(ctx, object, Event{})
}

// exclude takes an object that exists out of the set. event has its flags.
func (t *tracker) exclude(ctx context.Context, object *Object, event Event) error {
	if event.Type, event.Object, event.Old = Unmatched, object, t.known[object.UID]; event.Old == nil {
		return nil
	}
	delete(t.known, object.UID)
	return t.enqueue(ctx, settled(event))
}

// resync lists again, and queues the difference from what is known: departures first, so that an
// object that was replaced goes before its successor comes.
func (t *tracker) resync(ctx context.Context) error {
	objects, version, err := t.list(ctx)
	if err != nil {
		return err
	}
	t.cutOff = nil
	gone := maps.Clone(t.known)
	changed := slices.DeleteFunc(objects, func(object *Object) bool {
		delete(gone, object.UID)
		return t.isKnown(object)
	})
	left := len(gone) + len(changed)
	next := func() Event {
		left--
		return Event{Resynced: true, midway: left > 0}
	}
	for _, object := range slices.SortedFunc(maps.Values(gone), compareNames) {
		if err := t.depart(ctx, object, version, next()); err != nil {
			return err
		}
	}
	for _, object := range changed {
		if err := t.arrive(ctx, object, next()); err != nil {
			return err
		}
	}
	t.version = version
	return nil
}

func (t *tracker) isKnown(object *Object) bool {
	old := t.known[object.UID]
	return old != nil && old.ResourceVersion == object.ResourceVersion
}

// arrive queues the event for an object that is in the set. event has its flags.
func (t *tracker) arrive(ctx context.Context, object *Object, event Event) error {
	if t.isKnown(object) {
		return nil
	}
	if event.Type, event.Object, event.Old = Added, object, t.known[object.UID]; event.Old != nil {
		event.Type = Modified
	}
	t.known[object.UID] = object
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
