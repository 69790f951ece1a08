// Package watch delivers the changes to a set of objects in order and each once, through cuts and lost history.
// It tells an object that was deleted from one that only left the selector.
package watch

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// The types of event. Package core documents them.
const (
	Added     = "ADDED"
	Modified  = "MODIFIED"
	Unmatched = "UNMATCHED"
	Deleted   = "DELETED"
)

// An Event is one change to the watched set. Package core documents most of its fields.
type Event struct {
	Type              string
	Object, Old       *api.Object
	Initial, Resynced bool
	// Pod is Object decoded, if it is a pod.
	Pod *corev1.Pod
	// Midway is whether more events follow that belong to the same state of the server, as those of one
	// list do. Until the last of them, replaying the events gives a state that may never have existed.
	Midway bool
}

// Left reports whether the object is no longer in the set.
func (e Event) Left() bool { return e.Type == Deleted || e.Type == Unmatched }

// Options configure a watch. Package core documents them.
type Options struct {
	api.Selection
	SkipInitial bool
	// Deadline, if not zero, ends the watch after what had arrived has been delivered.
	Deadline time.Time
	// Hurry lets Start return before it knows that the user may watch. A refusal then follows the initial events.
	Hurry bool
}

// A Watch delivers events in the form E that its caller has chosen.
type Watch[E any] struct {
	// Events is closed at the end of the watch.
	Events <-chan E
	// Initial is how many Initial events it begins with.
	Initial int
	// Err and TimedOut say why it has ended, once Events is closed. Err is nil only after Close or the Deadline.
	Err      error
	TimedOut bool
	// CutOff is why the server could not be heard at the end, or nil. It may be read after Close.
	CutOff error

	stop    context.CancelFunc
	workers sync.WaitGroup
	closed  atomic.Bool
}

// Open is [Start] for a caller that takes the events as they are.
func Open(ctx context.Context, c *api.Client, res kinds.Resource, options Options) (*Watch[Event], error) {
	return Start(ctx, c, res, options, func(event Event) Event { return event })
}

// Start lists the selection and watches it until ctx ends or the watch is closed. No change after it returns is missed.
func Start[E any](
	ctx context.Context, c *api.Client, res kinds.Resource, options Options, convert func(Event) E,
) (*Watch[E], error) {
	ctx, stop := context.WithCancel(ctx)
	live, endLive := Until(ctx, options.Deadline)
	began := time.Now()
	t, initial, err := newTracker(live, c, res, options.Selection)
	if err != nil {
		endLive()
		stop()
		return nil, err
	}
	t.lifetime = ctx
	if options.SkipInitial {
		initial = nil
	}
	events := make(chan E)
	w := &Watch[E]{Events: events, Initial: len(initial), stop: stop}
	w.workers.Go(func() {
		t.run(live)
		w.CutOff = t.cutOff
	})
	w.workers.Go(func() {
		defer close(events)
		defer stop()
		defer endLive()
		err := t.deliver(initial, func(event Event) error {
			select {
			case events <- convert(event):
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		switch {
		case w.closed.Load():
		case ctx.Err() != nil:
			w.Err = fault.Interrupted(ctx, "watching %s", res.Resource)
		case live.Err() != nil && fault.Is(err, fault.Timeout):
			w.TimedOut = true
		default:
			w.Err = err
		}
	})
	if options.Hurry {
		return w, nil
	}
	if err := t.earlyRefusal(ctx, options.Name, time.Since(began)); fault.Is(err, fault.Forbidden, fault.Invalid) {
		w.Close()
		return nil, err
	}
	return w, nil
}

// earlyRefusal returns the error with which the server turns down the first watch request, if it does.
// The right to list is not the right to watch, and a caller may act as soon as Start returns.
//
// A refusal comes about as quickly as the list did. Consent may not come at all, since nginx holds a watch's
// headers back until its first event. So when the answer is late, the authorizer is asked instead.
func (t *tracker) earlyRefusal(ctx context.Context, name string, listTook time.Duration) error {
	const leastWait, mostWait = 5 * time.Millisecond, 100 * time.Millisecond
	select {
	case err := <-t.firstAnswer:
		return err
	case <-time.After(min(max(2*listTook, leastWait), mostWait)):
	}
	l := api.Location{Resource: t.resource, Namespace: t.selector.Request.Namespace, Name: name}
	if allowed, err := t.client.Allows(ctx, "watch", l, ""); allowed || err != nil {
		return nil //nolint:nilerr // the review is only a shortcut: any refusal will still end the watch
	}
	select {
	case err := <-t.firstAnswer:
		return err
	case <-time.After(t.client.Timing.Ping): // a proxy may allow what the authorizer would not
		return nil
	}
}

// Until is [context.WithDeadline], but the zero time means no deadline.
func Until(ctx context.Context, deadline time.Time) (context.Context, context.CancelFunc) {
	if deadline.IsZero() {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, deadline)
}

// Close ends the watch and waits for its goroutines. It may be called again.
func (w *Watch[E]) Close() {
	w.closed.Store(true)
	w.stop()
	w.workers.Wait()
}
