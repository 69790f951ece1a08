package wait

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/read"
	"github.com/kstar-run/kstar/internal/cluster/watch"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/spell"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/kube/awaited"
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
	if _, err := awaited.Parse(state); err != nil {
		return fault.Wrap(err, "until: %w", err)
	}
	_, known := podStates[podState(state)]
	if isState := known || strings.HasPrefix(state, awaited.ConditionPrefix); isState == hasFunc {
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
	state, _ := awaited.Parse(until.State) // it has been checked
	isCondition := strings.HasPrefix(until.State, awaited.ConditionPrefix)
	g := goal{state: state.Name, once: until.Once}
	if until.State == "succeeded" {
		g.departure = unlessSucceeded
	}
	stateOf := func(pod *corev1.Pod, problem string) string {
		return "it is " + status.RowOf(pod, minor).Status + termtext.Detail(problem)
	}
	g.describe = func(ctx context.Context, events ...watch.Event) (states []string) {
		for i, problem := range problemsOf(ctx, c, events) {
			states = append(states, stateOf(events[i].Pod, problem))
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
			return judgeCondition(l, e, state.Name)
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

// Pods is [Objects] for what [CheckPodState] accepts, and for at least count pods.
func Pods(
	ctx context.Context, c *api.Client, selection api.Selection, count int, until Until, minor uint,
) ([]watch.Event, error) {
	until.State = podState(until.State)
	return awaitSet(ctx, c, kinds.Pods, selection, count, podGoal(c, until, false, minor))
}

// unlessSucceeded is the departure of a pod that was to succeed.
func unlessSucceeded(last watch.Event) error {
	if last.Pod.Status.Phase == corev1.PodSucceeded {
		return nil
	}
	return fault.New(fault.Failed, "pod %s was deleted, or left the selector, before it was seen to succeed",
		last.Pod.Name)
}

// problemsOf returns the problem of each pod, or "", for the message of a timeout.
func problemsOf(ctx context.Context, c *api.Client, events []watch.Event) []string {
	ctx, cancel := afterTimeout(ctx)
	defer cancel()
	var pods []*corev1.Pod
	for _, e := range events {
		pods = append(pods, e.Pod)
	}
	return read.Problems(ctx, c, pods)
}
