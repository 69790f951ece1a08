package wait

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/watch"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// awaitSet waits until at least count objects are selected, and all that are have reached the goal.
func awaitSet(
	ctx context.Context, c *api.Client, res kinds.Resource, selection api.Selection, count int, g goal,
) ([]watch.Event, error) {
	count = max(count, 1)
	if g.state == Gone {
		count = 0
	}
	for {
		s := &set{
			client: c, resource: res, goal: g, count: count,
			reached: map[types.UID]watch.Event{}, pending: map[types.UID]watch.Event{},
			terminating: map[types.UID]watch.Event{},
		}
		if err := s.await(ctx, selection); err != nil {
			return nil, err
		} else if !s.fellBehind {
			return inOrder(s.reached), nil
		}
	}
}

// A set is the objects that match a selector and count for a goal.
type set struct {
	client           *api.Client
	resource         kinds.Resource
	goal             goal
	count            int // how many must match
	reached, pending map[types.UID]watch.Event
	// terminating are the objects that match and do not count. One may be what keeps its successor from being made.
	terminating map[types.UID]watch.Event
	// fellBehind is whether it has waited for an object outside the selector.
	// Others may have come meanwhile, so the set has to be listed again.
	fellBehind bool
}

// await returns when the set has reached its goal, in a state that the server has had.
func (s *set) await(ctx context.Context, selection api.Selection) error {
	w, err := watch.Open(ctx, s.client, s.resource, watch.Options{Selection: selection, Hurry: true})
	if err != nil {
		return err
	}
	defer w.Close()
	for midway := w.Initial > 0; midway || len(s.pending) > 0 || len(s.reached) < s.count; {
		if !midway && s.goal.once {
			return s.giveUp(ctx, w, selection, false)
		}
		event, open := <-w.Events
		if !open {
			return s.giveUp(ctx, w, selection, midway)
		}
		if err := s.take(ctx, event); err != nil {
			return err
		}
		midway = event.Midway
	}
	return nil
}

func (s *set) giveUp(ctx context.Context, w *watch.Watch[watch.Event], selection api.Selection, midway bool) error {
	if err := stopWatching(ctx, w); err != nil {
		return err
	}
	what := "the " + s.resource.Resource
	if selector := cmp.Or(selection.Workload, selection.Labels, selection.Fields); selector != "" {
		what += fmt.Sprintf(" of %q", selector)
	}
	state := fmt.Sprintf("the time ran out while %d %s were being looked at",
		max(w.Initial, len(s.reached)+len(s.pending)), s.resource.Resource)
	if !midway {
		state = s.describe(ctx)
	}
	return notReached(ctx, w, fmt.Sprintf("%s to %s", what, s.goal), state)
}

func (s *set) take(ctx context.Context, event watch.Event) error {
	object, terminating, forGone := event.Object, isTerminating(event), s.goal.state == Gone
	leaves := event.Left() || terminating && !forGone && !s.goal.countsTerminating
	_, wasPending := s.pending[object.UID]
	delete(s.reached, object.UID)
	delete(s.pending, object.UID)
	delete(s.terminating, object.UID)
	if leaves && !event.Left() {
		s.terminating[object.UID] = event
	}
	l := api.Location{Resource: s.resource, Namespace: object.Namespace, Name: object.Name, UID: object.UID}
	switch {
	case forGone && event.Type == watch.Unmatched && terminating: // a pod's phase changes on its way out
		s.fellBehind = true
		return Deletion(ctx, s.client, l)
	case forGone && event.Type == watch.Unmatched:
		return fault.New(fault.Failed, "%s has left the selector, and has not been deleted", l)
	case leaves && wasPending && !forGone && s.goal.departure != nil:
		return s.goal.departure(event)
	case leaves:
	case forGone:
		s.pending[object.UID] = event
	default:
		reached, err := s.goal.judge(event)
		if reached {
			s.reached[object.UID] = event
		} else {
			s.pending[object.UID] = event
		}
		return err
	}
	return nil
}

func inOrder(events map[types.UID]watch.Event) []watch.Event {
	return slices.SortedFunc(maps.Values(events),
		func(a, b watch.Event) int { return api.CompareNames(a.Object, b.Object) })
}

// describe says how the set stands, and what holds up the first few of its objects.
func (s *set) describe(ctx context.Context) string {
	const shown = 3
	reached, matching := len(s.reached), len(s.reached)+len(s.pending)
	summary := strconv.Itoa(matching) + " " + byNumber(matching, s.resource.Singular(), s.resource.Resource)
	switch {
	case s.goal.state == Gone:
		summary += byNumber(matching, " is left", " are left")
	case matching < s.count:
		summary += fmt.Sprintf(" %s, and at least %d must", byNumber(matching, "matches", "match"), s.count)
	case s.goal.state == "", s.goal.field != nil:
		summary = fmt.Sprintf("%d of %s %s it", reached, summary, byNumber(reached, "meets", "meet"))
	default:
		summary = fmt.Sprintf("%d of %s %s %s", reached, summary, byNumber(reached, "is", "are"), s.goal.state)
	}
	first := slices.Concat(inOrder(s.pending), inOrder(s.terminating))
	first = first[:min(shown, len(first))]
	for i, state := range s.goal.describe(ctx, first...) {
		if predicate, found := strings.CutPrefix(state, "it "); found {
			summary += "; " + first[i].Object.Name + " " + predicate
		} else {
			summary += "; " + first[i].Object.Name + ": " + state
		}
	}
	return summary
}

func byNumber(count int, one, many string) string {
	if count == 1 {
		return one
	}
	return many
}
