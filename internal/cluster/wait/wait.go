// Package wait waits for an object, a pod or a set of them to reach a state. A wait succeeds only for a
// state that the server has really had, and fails as soon as that state can no longer come.
package wait

import (
	"context"
	"errors"
	"fmt"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/read"
	"github.com/kstar-run/kstar/internal/cluster/watch"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/awaited"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// Gone is the state of an object that has been deleted.
const Gone = awaited.Deleted

// Until says what a wait is for. Package core documents its fields.
type Until struct {
	State string
	Func  func(watch.Event) (bool, error)
	Once  bool
}

// A goal is an Until that has been checked.
type goal struct {
	state string         // empty for a caller's function
	field *awaited.Field // set if the state is a JSONPath
	once  bool
	// judge says whether the goal is reached, or with an error that it never will be. Gone needs none.
	judge func(watch.Event) (reached bool, err error)
	// describe says how things stand with each, for the message of a timeout. Gone needs none.
	describe func(context.Context, ...watch.Event) []string

	// countsTerminating is whether an object that is being deleted stays in a set.
	countsTerminating bool
	// departure, if set, judges an object that leaves a set before it was seen to reach the goal.
	departure func(last watch.Event) error
}

// String completes "waiting for pod web-0 to".
func (g goal) String() string {
	switch {
	case g.state == "":
		return "meet the condition"
	case g.field != nil:
		return "have " + g.field.String()
	}
	return "be " + g.state
}

// Job waits until a Job has succeeded or failed.
func Job(ctx context.Context, c *api.Client, job *api.Object) error {
	l := api.Location{Resource: kinds.Jobs, Namespace: job.Namespace, Name: job.Name, UID: job.UID}
	_, err := await(ctx, c, l, goal{
		state:    "finished",
		judge:    func(e watch.Event) (bool, error) { return isFinishedJob(e.Object), nil },
		describe: describeConditions,
	})
	return err
}

// Deletion waits until an object is gone.
func Deletion(ctx context.Context, c *api.Client, l api.Location) error {
	_, err := await(ctx, c, l, goal{state: Gone})
	return err
}

// await returns the event with which one object reaches a goal.
func await(ctx context.Context, c *api.Client, l api.Location, g goal) (watch.Event, error) {
	selection := api.Selection{Namespace: l.Namespace, Name: l.Name}
	w, err := watch.Open(ctx, c, l.Resource, watch.Options{Selection: selection, Hurry: true})
	if err != nil {
		return watch.Event{}, err
	}
	defer w.Close()
	deletionEnds := l.UID != "" || g.state == Gone // otherwise a successor may still reach the goal
	if w.Initial == 0 && deletionEnds {
		return afterDeletion(l, g, watch.Event{})
	}
	state := "it does not exist"
	if w.Initial > 0 {
		state = "it exists, but the time ran out before it was looked at"
	}
	var judged *watch.Event // the last event, unless state describes it
	for midway := w.Initial > 0; midway || !g.once; {
		event, open := <-w.Events
		if !open {
			break
		}
		judged, midway = nil, event.Midway
		switch {
		case !l.Admits(event.Object.UID):
			return afterDeletion(l, g, watch.Event{})
		case event.Type == watch.Deleted && deletionEnds:
			return afterDeletion(l, g, event)
		case event.Type == watch.Deleted:
			state = "it has been deleted"
		case g.state == Gone:
			judged = &event
		default:
			if reached, err := g.judge(event); reached || err != nil {
				return event, err
			}
			judged = &event
		}
	}
	err = stopWatching(ctx, w)
	switch {
	case err != nil:
		return watch.Event{}, err
	case judged == nil:
	case g.state == Gone, judged.Object.Metadata().DeletionTimestamp != nil:
		state = describeDeletion(ctx, c, *judged)
	default:
		state = g.describe(ctx, *judged)[0]
	}
	return watch.Event{}, notReached(ctx, w, fmt.Sprintf("%s to %s", l, g), state)
}

func afterDeletion(l api.Location, g goal, last watch.Event) (watch.Event, error) {
	switch {
	case g.state == Gone:
		return last, nil
	case last.Resynced && l.Resource.Is(kinds.Jobs): // its ttlSecondsAfterFinished may have removed it
		return last, fault.New(fault.Lost, "the outcome of %s is unknown: it was deleted while kstar could not watch it", l)
	case g.state == "finished" || g.state == "" && l.Resource.Is(kinds.Jobs):
		return last, fault.New(fault.Failed, "%s was deleted before it was seen to finish", l)
	}
	return last, fault.New(fault.Failed, "%s will never %s: it has been deleted", l, g)
}

// afterTimeout returns a context in which to look for the cause of a timeout. After a cancellation no one wants to
// wait for that.
func afterTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return ctx, func() {}
	}
	return context.WithTimeout(context.WithoutCancel(ctx), read.EvidenceTimeout)
}

// stopWatching closes a watch that has not shown the goal, and returns its error if it has failed.
func stopWatching(ctx context.Context, w *watch.Watch[watch.Event]) error {
	w.Close()
	if ctx.Err() == nil {
		return w.Err
	}
	return nil
}

// notReached returns the error for a wait that has had its time, or its one look.
func notReached(ctx context.Context, w *watch.Watch[watch.Event], what, state string) error {
	switch {
	case ctx.Err() == nil:
		return fault.New(fault.Timeout, "not waiting for %s: %s", what, state)
	case w.CutOff != nil:
		return fault.Interrupted(ctx, "waiting for %s: when it could last be watched, %s; since then: %v",
			what, state, w.CutOff)
	}
	return fault.Interrupted(ctx, "waiting for %s: %s", what, state)
}
