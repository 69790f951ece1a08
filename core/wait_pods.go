package core

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/spell"
)

func (s *Status) hasFinished() bool {
	return s.Phase == corev1.PodSucceeded || s.Phase == corev1.PodFailed
}

func (s *Status) describe() string { return "it is " + s.Status + detail(s.Problem) }

// podGoal returns the goal for one pod. pinned is whether no other pod could reach it in that one's place.
func podGoal(until Until[*Status], pinned bool) (goal, error) {
	states := map[string]func(*Status) bool{
		"ready":     func(s *Status) bool { return s.Ready },
		"running":   func(s *Status) bool { return s.Phase == corev1.PodRunning && s.Containers[0].State == StateRunning },
		"succeeded": func(s *Status) bool { return s.Phase == corev1.PodSucceeded },
		"finished":  (*Status).hasFinished,
		Gone:        nil,
	}
	holds, known := states[until.State]
	if names := slices.Sorted(maps.Keys(states)); known == (until.Func != nil) {
		return goal{}, errorf(KindInvalid, "until: got %q, want a function or one of %s%s", until.State, strings.Join(names, ", "), spell.Suggest(until.State, names))
	}
	g := goal{name: cmp.Or(until.State, "as wanted"), describe: func(e Event) string { return e.Status.describe() }}
	g.judge = func(e Event) (bool, error) {
		var why string
		switch s := e.Status; {
		case s.Terminating && !pinned:
			return false, nil
		case s.Terminating:
			why = "it is being deleted, and so counts only as that"
		case until.Func != nil:
			return until.Func(s)
		case holds(s):
			return true, nil
		case s.hasFinished():
			why = s.describe()
		case until.State == "succeeded" && alwaysRestarts(s.Object):
			why = "its restartPolicy is Always"
		default:
			return false, nil
		}
		return false, errorf(KindFailed, "pod %s will never be %s: %s", e.Object.Name, g.name, why)
	}
	return g, nil
}

// alwaysRestarts reports whether one of a pod's app containers does, which keeps the pod from finishing.
func alwaysRestarts(object *Object) bool {
	pod, err := decodePod(object)
	return err == nil && slices.ContainsFunc(pod.Spec.Containers, func(spec corev1.Container) bool {
		return restartPolicyOf(pod, spec) == corev1.RestartPolicyAlways
	})
}

// WaitPod waits for one pod as [Client.Wait] does. The States are "ready", "running", "succeeded", "finished"
// and [Gone], after which the Status may be nil. A pod that is terminating counts only for that.
func (c *Client) WaitPod(ctx context.Context, target Target, until Until[*Status]) (*Status, error) {
	g, err := podGoal(until, target.UID != "")
	if err != nil {
		return nil, err
	}
	l, err := c.locatePod(ctx, target)
	if err != nil {
		return nil, err
	}
	event, err := c.awaitObject(ctx, l, g)
	if err != nil {
		return nil, err
	}
	return event.Status, nil
}

// locatePod refuses a workload.
func (c *Client) locatePod(ctx context.Context, target Target) (located, error) {
	kind, name := splitTarget(target.Name)
	if !pods.is(kind) || name == "" || strings.Contains(name, "=") {
		return located{}, errorf(KindInvalid, "the target %q is not the name of one pod", target.Name).
			withHint("a workload's pods are those of the selector k8s.get(\"deploy/NAME\")")
	}
	return c.locateIn(ctx, pods, Ref{Namespace: target.Namespace, Name: name, UID: target.UID})
}

// WaitPodsOptions describe a wait for several pods.
type WaitPodsOptions struct {
	Selection
	Until Until[*Status]
	// Count is how many must match at least. Zero means one. For [Gone] none may.
	Count int
}

// WaitPods waits until enough pods match and all that do are as wanted, and returns them in order.
func (c *Client) WaitPods(ctx context.Context, options WaitPodsOptions) ([]*Status, error) {
	g, err := podGoal(options.Until, false)
	if err != nil {
		return nil, err
	}
	for {
		set := &podSet{client: c, goal: g, reached: map[types.UID]*Status{}, pending: map[types.UID]*Status{}}
		if err := set.await(ctx, options); err != nil {
			return nil, err
		} else if !set.fellBehind {
			return inOrder(set.reached), nil
		}
	}
}

// A podSet is the pods that match a selector and count for a goal.
type podSet struct {
	client           *Client
	goal             goal
	reached, pending map[types.UID]*Status
	// fellBehind is whether it has waited for a pod outside the selector. Others may have come meanwhile, so it needs a new look.
	fellBehind bool
}

// await returns when the set is as wanted, in a state that the server has had.
func (s *podSet) await(ctx context.Context, options WaitPodsOptions) error {
	watch, err := s.client.watchResource(ctx, pods, options.Selection)
	if err != nil {
		return err
	}
	defer watch.Close()
	count := max(options.Count, 1)
	if s.goal.name == Gone {
		count = 0
	}
	for midway := watch.initial > 0; midway || len(s.pending) > 0 || len(s.reached) < count; {
		event, open := <-watch.Events()
		if !open {
			state := describePods(len(s.reached), count, s.pending)
			if midway {
				state = fmt.Sprintf("the time ran out while %d pods were being looked at", max(watch.initial, len(s.reached)+len(s.pending)))
			}
			return stoppedWaiting(ctx, watch, fmt.Sprintf("the pods of %q to be %s", cmp.Or(options.Labels, options.Fields), s.goal.name), state)
		}
		if err := s.take(ctx, event); err != nil {
			return err
		}
		midway = event.midway
	}
	return nil
}

func (s *podSet) take(ctx context.Context, event Event) error {
	pod := event.Object
	leaves := event.Type == Deleted || event.Type == Unmatched || event.Status.Terminating && s.goal.name != Gone
	wasPending := s.pending[pod.UID] != nil
	delete(s.reached, pod.UID)
	delete(s.pending, pod.UID)
	switch {
	case s.goal.name == Gone && event.Type == Unmatched && event.Status.Terminating: // its phase changes on its way out
		s.fellBehind = true
		_, err := s.client.awaitObject(ctx, located{pods, pod.Namespace, pod.Name, pod.UID}, s.goal)
		return err
	case s.goal.name == Gone && event.Type == Unmatched:
		return errorf(KindFailed, "pod %s has left the selector, and has not been deleted", pod.Name)
	case leaves && wasPending && s.goal.name == "succeeded" && event.Status.Phase != corev1.PodSucceeded:
		return errorf(KindFailed, "pod %s was deleted, or left the selector, and had not been seen to succeed", pod.Name)
	case leaves:
	case s.goal.name == Gone:
		s.pending[pod.UID] = event.Status
	default:
		holds, err := s.goal.judge(event)
		if holds {
			s.reached[pod.UID] = event.Status
		} else {
			s.pending[pod.UID] = event.Status
		}
		return err
	}
	return nil
}

func inOrder(set map[types.UID]*Status) []*Status {
	return slices.SortedFunc(maps.Values(set), func(a, b *Status) int { return compareNames(a.Object, b.Object) })
}

func describePods(reached, count int, pending map[types.UID]*Status) string {
	const shown = 3
	parts := []string{fmt.Sprintf("%d are, and %d are not", reached, len(pending))}
	if count == 0 {
		parts[0] = fmt.Sprintf("%d are left", len(pending))
	} else if matching := reached + len(pending); matching < count {
		parts[0] = fmt.Sprintf("%d match, and at least %d must", matching, count)
	}
	for _, s := range inOrder(pending)[:min(shown, len(pending))] {
		parts = append(parts, s.Object.Name+strings.TrimPrefix(s.describe(), "it"))
	}
	return strings.Join(parts, "; ")
}
