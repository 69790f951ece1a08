package wait

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/status"
	"github.com/kstar-run/kstar/internal/cluster/watch"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/spell"
	"github.com/kstar-run/kstar/internal/termtext"
)

// podStates are what a pod can be waited for, beside Gone.
var podStates = map[string]func(*corev1.Pod) bool{
	"ready": status.IsReady,
	"running": func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodRunning && status.Containers(pod)[0].State == status.Running
	},
	"succeeded": func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded },
	"finished":  status.HasFinished,
	Gone:        nil,
}

// CheckPodState refuses an Until that is not for a pod.
func CheckPodState(state string, hasFunc bool) error {
	if _, known := podStates[state]; known == hasFunc {
		names := slices.Sorted(maps.Keys(podStates))
		return fault.New(fault.Invalid, "until: got %q, want a function or one of %s%s",
			state, strings.Join(names, ", "), spell.Suggest(state, names))
	}
	return nil
}

// podGoal returns the goal for one pod. pinned is whether no other pod could reach it in that one's place.
// minor is the cluster's version.
func podGoal(until Until, pinned bool, minor uint) goal {
	g := goal{state: until.State}
	g.describe = func(e watch.Event) string {
		return "it is " + status.RowOf(e.Pod, minor).Status + termtext.Detail(status.Problem(e.Pod))
	}
	g.judge = func(e watch.Event) (bool, error) {
		var why string
		switch terminating := e.Pod.DeletionTimestamp != nil; {
		case terminating && !pinned:
			return false, nil
		case terminating:
			why = "it is being deleted"
		case until.Func != nil:
			return until.Func(e)
		case podStates[until.State](e.Pod):
			return true, nil
		case status.HasFinished(e.Pod):
			why = g.describe(e)
		case until.State == "succeeded" && status.AlwaysRestarts(e.Pod):
			why = "its restartPolicy is Always"
		default:
			return false, nil
		}
		return false, fault.New(fault.Failed, "pod %s will never %s: %s", e.Object.Name, g, why)
	}
	return g
}

// Pod waits for one pod as [Object] does, for what [CheckPodState] accepts. A terminating pod counts only for Gone.
func Pod(ctx context.Context, c *api.Client, l api.Location, until Until, minor uint) (watch.Event, error) {
	return await(ctx, c, l, podGoal(until, l.UID != "", minor))
}

// Pods waits until at least count pods match and all that do have reached the state. It returns their
// last events, sorted by namespace and name. For Gone it waits until none matches.
func Pods(
	ctx context.Context, c *api.Client, selection api.Selection, count int, until Until, minor uint,
) ([]watch.Event, error) {
	count = max(count, 1)
	if until.State == Gone {
		count = 0
	}
	for {
		set := &podSet{
			client: c, goal: podGoal(until, false, minor), count: count,
			reached: map[types.UID]watch.Event{}, pending: map[types.UID]watch.Event{},
		}
		if err := set.await(ctx, selection); err != nil {
			return nil, err
		} else if !set.fellBehind {
			return inOrder(set.reached), nil
		}
	}
}

// A podSet is the pods that match a selector and count for a goal.
type podSet struct {
	client           *api.Client
	goal             goal
	count            int // how many must match
	reached, pending map[types.UID]watch.Event
	// fellBehind is whether it has waited for a pod outside the selector.
	// Others may have come meanwhile, so the set has to be listed again.
	fellBehind bool
}

// await returns when the set has reached its goal, in a state that the server has had.
func (s *podSet) await(ctx context.Context, selection api.Selection) error {
	w, err := watch.Open(ctx, s.client, api.Pods, watch.Options{Selection: selection, Hurry: true})
	if err != nil {
		return err
	}
	defer w.Close()
	for midway := w.Initial > 0; midway || len(s.pending) > 0 || len(s.reached) < s.count; {
		event, open := <-w.Events
		if !open {
			state := s.String()
			if midway {
				state = fmt.Sprintf("the time ran out while %d pods were being looked at",
					max(w.Initial, len(s.reached)+len(s.pending)))
			}
			what := fmt.Sprintf("the pods of %q to %s", cmp.Or(selection.Labels, selection.Fields), s.goal)
			return stoppedWaiting(ctx, w, what, state)
		}
		if err := s.take(ctx, event); err != nil {
			return err
		}
		midway = event.Midway
	}
	return nil
}

func (s *podSet) take(ctx context.Context, event watch.Event) error {
	pod, terminating, forGone := event.Pod, event.Pod.DeletionTimestamp != nil, s.goal.state == Gone
	leaves := event.Left() || terminating && !forGone
	_, wasPending := s.pending[pod.UID]
	delete(s.reached, pod.UID)
	delete(s.pending, pod.UID)
	switch {
	case forGone && event.Type == watch.Unmatched && terminating: // its phase changes on its way out
		s.fellBehind = true
		return Deletion(ctx, s.client,
			api.Location{Resource: api.Pods, Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID})
	case forGone && event.Type == watch.Unmatched:
		return fault.New(fault.Failed, "pod %s has left the selector, and has not been deleted", pod.Name)
	case leaves && wasPending && s.goal.state == "succeeded" && pod.Status.Phase != corev1.PodSucceeded:
		return fault.New(fault.Failed, "pod %s was deleted, or left the selector, before it was seen to succeed", pod.Name)
	case leaves:
	case forGone:
		s.pending[pod.UID] = event
	default:
		reached, err := s.goal.judge(event)
		if reached {
			s.reached[pod.UID] = event
		} else {
			s.pending[pod.UID] = event
		}
		return err
	}
	return nil
}

func inOrder(set map[types.UID]watch.Event) []watch.Event {
	return slices.SortedFunc(maps.Values(set), func(a, b watch.Event) int { return api.CompareNames(a.Object, b.Object) })
}

// String says how the set stands, and what holds up the first few of its pods.
func (s *podSet) String() string {
	const shown = 3
	reached, matching := len(s.reached), len(s.reached)+len(s.pending)
	var summary string
	switch {
	case s.goal.state == Gone:
		summary = plural(matching, "1 pod is left", "%d pods are left")
	case matching < s.count:
		summary = plural(matching, "1 pod matches", "%d pods match") + fmt.Sprintf(", and at least %d must", s.count)
	case s.goal.state == "":
		summary = fmt.Sprintf("%d of %s %s it",
			reached, plural(matching, "1 pod", "%d pods"), plural(reached, "meets", "meet"))
	default:
		summary = fmt.Sprintf("%d of %s %s %s",
			reached, plural(matching, "1 pod", "%d pods"), plural(reached, "is", "are"), s.goal.state)
	}
	for _, event := range inOrder(s.pending)[:min(shown, len(s.pending))] {
		summary += "; " + event.Pod.Name + strings.TrimPrefix(s.goal.describe(event), "it")
	}
	return summary
}

// plural returns one or many, with count in place of any %d.
func plural(count int, one, many string) string {
	if count == 1 {
		return one
	}
	return strings.ReplaceAll(many, "%d", strconv.Itoa(count))
}
