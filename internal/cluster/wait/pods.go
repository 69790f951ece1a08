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
	"github.com/kstar-run/kstar/internal/cluster/read"
	"github.com/kstar-run/kstar/internal/cluster/watch"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/spell"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/kube/status"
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
	if _, err := asForKubectl(state); err != nil {
		return err
	}
	_, known := podStates[podState(state)]
	if isState := known || strings.HasPrefix(state, conditionPrefix); isState == hasFunc {
		names := slices.Sorted(maps.Keys(podStates))
		return fault.New(fault.Invalid, "until: got %q, want a function, condition=TYPE or one of %s%s",
			state, strings.Join(names, ", "), spell.Suggest(state, names))
	}
	return nil
}

// podState returns kstar's word for a state that kubectl wait has another for.
func podState(state string) string {
	return cmp.Or(map[string]string{"condition=ready": "ready", "delete": Gone}[strings.ToLower(state)], state)
}

// podGoal returns the goal for one pod. pinned is whether no other pod could reach it in that one's place.
// minor is the cluster's version.
func podGoal(c *api.Client, until Until, pinned bool, minor uint) goal {
	condition, isCondition := strings.CutPrefix(until.State, conditionPrefix)
	g := goal{state: condition}
	stateOf := func(pod *corev1.Pod, problem string) string {
		return "it is " + status.RowOf(pod, minor).Status + termtext.Detail(problem)
	}
	g.describe = func(ctx context.Context, events ...watch.Event) (states []string) {
		ctx, cancel := afterTimeout(ctx)
		defer cancel()
		var pods []*corev1.Pod
		for _, e := range events {
			pods = append(pods, e.Pod)
		}
		for i, problem := range read.Problems(ctx, c, pods) {
			states = append(states, stateOf(pods[i], problem))
		}
		return states
	}
	g.judge = func(e watch.Event) (bool, error) {
		var why string
		switch terminating := e.Pod.DeletionTimestamp != nil; {
		case isCondition:
			l := api.Location{Resource: kinds.Pods, Name: e.Object.Name}
			if pinned {
				l.UID = e.Object.UID
			}
			return judgeCondition(l, e, condition)
		case terminating && !pinned:
			return false, nil
		case terminating:
			why = "it is being deleted"
		case until.Func != nil:
			return until.Func(e)
		case podStates[until.State](e.Pod):
			return true, nil
		case status.HasFinished(e.Pod):
			why = stateOf(e.Pod, status.Problem(e.Pod))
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
	until.State = podState(until.State)
	return await(ctx, c, l, podGoal(c, until, l.UID != "", minor))
}

// Pods waits until at least count pods match and all that do have reached the state. It returns their
// last events, sorted by namespace and name. For Gone it waits until none matches.
func Pods(
	ctx context.Context, c *api.Client, selection api.Selection, count int, until Until, minor uint,
) ([]watch.Event, error) {
	count, until.State = max(count, 1), podState(until.State)
	if until.State == Gone {
		count = 0
	}
	for {
		set := &podSet{
			client: c, goal: podGoal(c, until, false, minor), count: count,
			reached: map[types.UID]watch.Event{}, pending: map[types.UID]watch.Event{},
			terminating: map[types.UID]watch.Event{},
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
	// terminating are the pods that match and do not count. One may be what keeps its successor from being made.
	terminating map[types.UID]watch.Event
	// fellBehind is whether it has waited for a pod outside the selector.
	// Others may have come meanwhile, so the set has to be listed again.
	fellBehind bool
}

// await returns when the set has reached its goal, in a state that the server has had.
func (s *podSet) await(ctx context.Context, selection api.Selection) error {
	w, err := watch.Open(ctx, s.client, kinds.Pods, watch.Options{Selection: selection, Hurry: true})
	if err != nil {
		return err
	}
	defer w.Close()
	for midway := w.Initial > 0; midway || len(s.pending) > 0 || len(s.reached) < s.count; {
		event, open := <-w.Events
		if !open {
			state := s.describe(ctx)
			if midway {
				state = fmt.Sprintf("the time ran out while %d pods were being looked at",
					max(w.Initial, len(s.reached)+len(s.pending)))
			}
			what := fmt.Sprintf("the pods of %q to %s", cmp.Or(selection.Workload, selection.Labels, selection.Fields), s.goal)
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
	delete(s.terminating, pod.UID)
	if leaves && !event.Left() {
		s.terminating[pod.UID] = event
	}
	switch {
	case forGone && event.Type == watch.Unmatched && terminating: // its phase changes on its way out
		s.fellBehind = true
		return Deletion(ctx, s.client,
			api.Location{Resource: kinds.Pods, Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID})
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

// describe says how the set stands, and what holds up the first few of its pods.
func (s *podSet) describe(ctx context.Context) string {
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
	first := slices.Concat(inOrder(s.pending), inOrder(s.terminating))
	first = first[:min(shown, len(first))]
	for i, state := range s.goal.describe(ctx, first...) {
		summary += "; " + first[i].Pod.Name + strings.TrimPrefix(state, "it")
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
