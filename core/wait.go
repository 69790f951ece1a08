package core

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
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
		return last, errorf(KindFailed, "%s will never be %s: it has been deleted", l, g.name)
	}
	if watch.initial == 0 && (l.uid != "" || g.name == Gone) {
		return gone(Event{})
	}
	standing := "it does not exist"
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
	if ctx.Err() != nil {
		return interrupted(ctx, "waiting for %s: %s", what, standing)
	}
	return watch.Err()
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
// the spec does not count. What can no longer happen is [KindFailed], and a timeout says what was last seen.
func (c *Client) Wait(ctx context.Context, ref Ref, until Until[*Object]) (*Object, error) {
	if (until.State == "") == (until.Func == nil) {
		return nil, errorf(KindInvalid, "until: want a condition's type, %q, or a function", Gone)
	}
	l, err := c.locate(ctx, ref)
	if err != nil {
		return nil, err
	}
	wantedType, wantedStatus, _ := strings.Cut(until.State, "=")
	event, err := c.awaitObject(ctx, l, goal{
		name:     cmp.Or(until.State, "as wanted"),
		describe: func(e Event) string { return reportedBy(e.Object).String() },
		judge: func(e Event) (bool, error) {
			switch r := reportedBy(e.Object); {
			case r.isStale():
				return false, nil
			case until.Func != nil:
				return until.Func(e.Object)
			case e.Status != nil && e.Status.Terminating && strings.EqualFold(until.State, "Ready"):
				return false, nil
			case r.has(wantedType, cmp.Or(wantedStatus, "True")):
				return true, nil
			case e.Object.Kind == "Job" && (r.has("Failed", "True") || r.has("Complete", "True")), e.Status != nil && e.Status.hasFinished():
				return false, errorf(KindFailed, "%s will never be %s, as it has finished: %s", l, until.State, r)
			}
			return false, nil
		},
	})
	if err != nil {
		return nil, err
	}
	return event.Object, nil
}

// reported is what any kind of object may say of itself. Custom resources give these fields any type.
type reported struct {
	APIVersion string `json:"apiVersion"`
	Metadata   struct {
		Generation int64 `json:"generation"`
	} `json:"metadata"`
	Status struct {
		ObservedGeneration any              `json:"observedGeneration"`
		Conditions         []map[string]any `json:"conditions"`
	} `json:"status"`
}

func reportedBy(object *Object) (r reported) {
	_ = object.Decode(&r) // what has another shape stays empty
	return r
}

// lags reports whether a generation is a number, in any form, that is less than the spec's.
func (r reported) lags(generation any) bool {
	number, err := strconv.ParseInt(fmt.Sprint(generation), 10, 64)
	return err == nil && number < r.Metadata.Generation
}

func (r reported) isStale() bool {
	return r.lags(r.Status.ObservedGeneration) || r.APIVersion == "apps/v1" && r.Metadata.Generation > 0 && r.Status.ObservedGeneration == nil
}

func (r reported) has(conditionType, status string) bool {
	return slices.ContainsFunc(r.Status.Conditions, func(c map[string]any) bool {
		return strings.EqualFold(fmt.Sprint(c["type"]), conditionType) && strings.EqualFold(fmt.Sprint(c["status"]), status) && !r.lags(c["observedGeneration"])
	})
}

func (r reported) String() string {
	if r.isStale() {
		return "its controller has not reported on its latest spec"
	}
	var conditions []string
	for _, c := range r.Status.Conditions {
		text := fmt.Sprint(c["type"], "=", c["status"])
		reason, _ := c["reason"].(string)
		if message, _ := c["message"].(string); r.lags(c["observedGeneration"]) {
			text += " (for an older spec)"
		} else if reason+message != "" {
			text += " (" + oneLine(cmp.Or(message, reason), 200) + ")"
		}
		conditions = append(conditions, text)
	}
	return "its conditions are " + cmp.Or(strings.Join(conditions, ", "), "none")
}
