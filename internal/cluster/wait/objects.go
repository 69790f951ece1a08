package wait

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/discovery"
	"github.com/kstar-run/kstar/internal/cluster/read"
	"github.com/kstar-run/kstar/internal/cluster/watch"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/awaited"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/kube/status"
)

// Object waits for an object of any kind, which need not exist yet. A State is what [awaited.Parse] takes.
// After Gone the event is zero if the object was never seen.
func Object(ctx context.Context, c *discovery.Client, ref api.Ref, until Until) (watch.Event, error) {
	state, err := until.check()
	if err != nil {
		return watch.Event{}, err
	}
	l, err := c.Locate(ctx, ref)
	if err != nil {
		return watch.Event{}, err
	}
	return await(ctx, c.Client, l, objectGoal(ctx, c.Client, l, state, until))
}

// Objects waits until an object is selected, and all that are have reached the state. It returns their last events,
// sorted by namespace and name. For Gone it waits until none is selected.
func Objects(
	ctx context.Context, c *discovery.Client, kind string, selection api.Selection, until Until,
) ([]watch.Event, error) {
	state, err := until.check()
	if err != nil {
		return nil, err
	}
	res, err := c.ResolveKind(ctx, kind)
	if err != nil {
		return nil, err
	}
	g := objectGoal(ctx, c.Client, api.Location{Resource: res}, state, until)
	return awaitSet(ctx, c.Client, res, selection, 1, g)
}

func (u Until) check() (awaited.State, error) {
	if (u.State == "") == (u.Func == nil) {
		return awaited.State{}, fault.New(fault.Invalid, "until: want a condition's type, %q, or a function", Gone)
	}
	state, err := awaited.Parse(u.State)
	if err != nil {
		return state, fault.Wrap(err, "until: %w", err)
	}
	return state, nil
}

// objectGoal returns the goal for the objects of l's resource. l has a UID if no other object could reach the goal
// in that one's place.
func objectGoal(ctx context.Context, c *api.Client, l api.Location, state awaited.State, until Until) goal {
	g := goal{state: state.Name, field: state.Field, once: until.Once, countsTerminating: state.TellsOfTheEnd()}
	g.describe = func(ctx context.Context, events ...watch.Event) []string {
		return describeObjects(ctx, c, state.Field, events)
	}
	g.judge = func(e watch.Event) (bool, error) {
		if until.Func != nil {
			return judgeByFunc(e, until.Func)
		}
		reached, err := judgeState(l, e, g)
		if fault.Is(err, fault.Failed) {
			err = fault.Wrap(err, "%w%s", err, problemOfJob(ctx, c, e.Object))
		}
		return reached, err
	}
	switch {
	case l.Resource.Is(kinds.Jobs):
		g.departure = func(last watch.Event) error { return judgeDepartedJob(g, last) }
	case l.Resource.Is(kinds.Pods) && state.Field.IsSuccessOfPod():
		g.departure = unlessSucceeded
	}
	return g
}

// judgeByFunc shows a caller's function no status that is for an older spec.
func judgeByFunc(e watch.Event, reached func(watch.Event) (bool, error)) (bool, error) {
	if reportedBy(e.Object).isStale() {
		return false, nil
	}
	return reached(e)
}

// judgeState judges one object of l's resource by the state that g names.
func judgeState(l api.Location, e watch.Event, g goal) (bool, error) {
	l.Namespace, l.Name = e.Object.Namespace, e.Object.Name
	switch {
	case g.field != nil:
		return judgeField(l, e, g)
	case g.state == awaited.Created:
		return true, nil
	}
	return judgeCondition(l, e, g.state)
}

// judgeDepartedJob keeps the success of the other Jobs of a set from standing for one that has left it.
func judgeDepartedJob(g goal, last watch.Event) error {
	if isFinishedJob(last.Object) {
		_, err := g.judge(last)
		return err
	}
	if last.Type == watch.Unmatched {
		return fault.New(fault.Failed, "job %s left the selector before it was seen to finish", last.Object.Name)
	}
	_, err := afterDeletion(api.Location{Resource: kinds.Jobs, Name: last.Object.Name}, goal{state: "finished"}, last)
	return err
}

// judgeField is the judge of a wait for a JSONPath. The rules for conditions hold for the rest of a status too.
func judgeField(l api.Location, e watch.Event, g goal) (bool, error) {
	holds, found, err := g.field.Test(e.Object.JSON)
	switch {
	case err != nil:
		return false, fault.Wrap(err, "%s: %w", l, err)
	case !g.field.IsOfStatus():
		return holds, nil
	case !holds && e.Pod != nil && g.field.IsSuccessOfPod() && !isTerminating(e) && status.AlwaysRestarts(e.Pod):
		return false, fault.New(fault.Failed, "%s will never %s: its restartPolicy is Always", l, g)
	}
	shown := holds && !reportedBy(e.Object).isStale()
	return judgeStatus(l, e, g, shown, func() string { return found + "; " + describeEnd(e) })
}

// describeEnd says why a pod or a Job has finished.
func describeEnd(e watch.Event) string {
	if e.Pod != nil && status.Problem(e.Pod) != "" {
		return status.Problem(e.Pod)
	}
	return reportedBy(e.Object).String()
}

// describeObjects says of each what the field holds, if there is one, and then its problem as a pod or else its
// conditions.
func describeObjects(ctx context.Context, c *api.Client, field *awaited.Field, events []watch.Event) []string {
	states := describeConditions(ctx, events...)
	if len(events) > 0 && events[0].Pod != nil {
		for i, problem := range problemsOf(ctx, c, events) {
			if isTerminating(events[i]) {
				states[i] = cmp.Or(problem, states[i])
			} else if problem != "" {
				states[i] += "; " + problem
			}
		}
	}
	for i, e := range events {
		states[i] += problemOfJob(ctx, c, e.Object)
		if field != nil {
			_, found, _ := field.Test(e.Object.JSON) // an error has ended the wait
			states[i] = strings.TrimSuffix(found+"; "+states[i], "; "+reported{}.String())
		}
	}
	return states
}

// problemOfJob ends a sentence about a Job with the problem of its newest pod, as its conditions do not have that. It
// returns "" for any other object, and if the pods cannot be listed.
func problemOfJob(ctx context.Context, c *api.Client, object *api.Object) string {
	if !object.Is(kinds.Jobs) {
		return ""
	}
	selection, err := api.PodsOf(object)
	if err != nil {
		return ""
	}
	ctx, cancel := afterTimeout(ctx)
	defer cancel()
	pods, _ := api.SelectAs(ctx, c, kinds.Pods, selection, (*api.Object).Pod)
	if len(pods) == 0 {
		return ""
	}
	newest := slices.MaxFunc(pods, func(a, b *corev1.Pod) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})
	if problem := read.Problems(ctx, c, []*corev1.Pod{newest})[0]; problem != "" {
		return "; its pod " + newest.Name + ": " + problem
	}
	return ""
}
