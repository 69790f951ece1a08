package core

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Gone is what to wait for until an object has been deleted.
const Gone = "deleted"

// A goal is what a wait is for.
type goal struct {
	name string // completes "to be"
	// judge says whether the goal is reached, or with an error that it never will be. It is nil for Gone.
	judge func(Event) (reached bool, err error)
	// describe says how things stand.
	describe func(Event) string
}

// awaitObject returns the event with which one object reaches a goal. For Gone that is the zero Event if it never saw the object.
func (c *Client) awaitObject(ctx context.Context, l located, g goal) (Event, error) {
	watch, err := c.watchResource(ctx, l.resource, Selection{Namespace: l.namespace, Name: l.name})
	if err != nil {
		return Event{}, err
	}
	defer watch.Close()
	gone := func(last Event) (Event, error) {
		if g.name == Gone {
			return last, nil
		}
		if last.Resynced && l.resource.groupKind() == jobKind { // as its ttlSecondsAfterFinished has it
			return last, errorf(KindLost, "the outcome of %s is unknown: it was deleted while its changes could not be watched", l)
		}
		return last, errorf(KindFailed, "%s will never be %s: it has been deleted", l, g.name)
	}
	if watch.initial == 0 && (l.uid != "" || g.name == Gone) {
		return gone(Event{})
	}
	standing := "it does not exist"
	if watch.initial > 0 {
		standing = "it exists, but the time ran out before it was looked at"
	}
	for event := range watch.Events() {
		switch {
		case l.uid != "" && event.Object.UID != l.uid:
			return gone(Event{})
		case event.Type == Deleted && (l.uid != "" || g.name == Gone):
			return gone(event)
		case event.Type == Deleted:
			standing = "it has been deleted"
			continue
		case g.name == Gone:
			standing = describeDeletion(event)
			continue
		}
		if reached, err := g.judge(event); reached || err != nil {
			return event, err
		}
		standing = g.describe(event)
	}
	return Event{}, stoppedWaiting(ctx, watch, fmt.Sprintf("%s to be %s", l, g.name), standing)
}

func stoppedWaiting(ctx context.Context, watch *Watch, what, standing string) error {
	if ctx.Err() == nil {
		return watch.Err()
	}
	if watch.Close(); watch.cutOff != nil {
		return interrupted(ctx, "waiting for %s: when it could last be watched, %s; since then: %v", what, standing, watch.cutOff)
	}
	return interrupted(ctx, "waiting for %s: %s", what, standing)
}

func describeDeletion(event Event) string {
	var object metav1.PartialObjectMetadata
	switch err := event.Object.Decode(&object); {
	case err != nil || object.DeletionTimestamp == nil:
		return "no one has deleted it"
	case event.Status != nil && event.Status.Problem != "":
		return event.Status.Problem
	case len(object.Finalizers) > 0:
		return "it stays until these finalizers are removed: " + strings.Join(object.Finalizers, ", ")
	}
	return "it is being deleted"
}

// Until says what a wait is for. Exactly one of its fields is required.
type Until[T any] struct {
	// State is [Gone], or another that the method names.
	State string
	// Func is called for each change, on the caller's goroutine. Its error ends the wait, and is returned as it is.
	Func func(T) (bool, error)
}

// Wait waits until an object, which need not exist yet, is as wanted, and returns it. After [Gone] that may be nil.
// Any other State is the type of a condition that is to be True, or TYPE=STATUS. A status that is older than
// the spec does not count, nor do the conditions of an object that is being deleted, but for those that tell of its end. What can no longer happen is [KindFailed], and a timeout says what was last seen.
func (c *Client) Wait(ctx context.Context, ref Ref, until Until[*Object]) (*Object, error) {
	if (until.State == "") == (until.Func == nil) {
		return nil, errorf(KindInvalid, "until: want a condition's type, %q, or a function", Gone)
	}
	l, err := c.locate(ctx, ref)
	if err != nil {
		return nil, err
	}
	g := goal{name: cmp.Or(until.State, "as wanted"), describe: func(e Event) string { return reportedBy(e.Object).String() }}
	g.judge = func(e Event) (bool, error) {
		if until.Func == nil {
			return judgeCondition(l, e, until.State)
		} else if reportedBy(e.Object).isStale() {
			return false, nil
		}
		return until.Func(e.Object)
	}
	event, err := c.awaitObject(ctx, l, g)
	if err != nil {
		return nil, err
	}
	return event.Object, nil
}

// judgeCondition is the judge of a wait for TYPE or TYPE=STATUS.
func judgeCondition(l located, e Event, wanted string) (bool, error) {
	conditionType, status, _ := strings.Cut(wanted, "=")
	status = cmp.Or(status, "True")
	r, finished := reportedBy(e.Object), isFinishedJob(e.Object)
	switch dying := r.Metadata.DeletionTimestamp != nil && !finished && !tellsOfTheEnd(conditionType, status); {
	case dying && l.uid != "":
		return false, errorf(KindFailed, "%s will never be %s: it is being deleted", l, wanted)
	case dying: // another may take its name
		return false, nil
	case r.has(conditionType, status):
		return true, nil
	case finished, e.Status != nil && e.Status.hasFinished():
		return false, errorf(KindFailed, "%s will never be %s, as it has finished: %s", l, wanted, r)
	}
	return false, nil
}
