package wait

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/watch"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/kube/awaited"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/kube/status"
)

// reported is what any kind of object may say of itself. Custom resources give these fields any type.
type reported struct {
	APIVersion string `json:"apiVersion"`
	Metadata   struct {
		Generation        int64   `json:"generation"`
		DeletionTimestamp *string `json:"deletionTimestamp"`
	} `json:"metadata"`
	Status struct {
		ObservedGeneration any              `json:"observedGeneration"`
		Conditions         []map[string]any `json:"conditions"`
	} `json:"status"`
}

func reportedBy(object *api.Object) (r reported) {
	_ = object.Decode(&r) // what has another shape stays empty
	return r
}

// compare reports whether a generation is less than the spec's, and whether it is a number at all, in any form.
func (r reported) compare(generation any) (lags, known bool) {
	number, err := strconv.ParseInt(fmt.Sprint(generation), 10, 64)
	return err == nil && number < r.Metadata.Generation, err == nil
}

func (r reported) statusLags() bool {
	lags, _ := r.compare(r.Status.ObservedGeneration)
	return lags || r.APIVersion == "apps/v1" && r.Metadata.Generation > 0 && r.Status.ObservedGeneration == nil
}

// lags reports whether a condition is for an older spec. As for kubectl, its own generation counts before the status's.
func (r reported) lags(condition map[string]any) bool {
	if lags, known := r.compare(condition["observedGeneration"]); known {
		return lags
	}
	return r.statusLags()
}

// isStale reports whether the status as a whole is for an older spec. Some controllers, such as Flux's, leave
// its generation behind when they fail. It is current all the same if its Ready condition is, or
// all of its conditions are.
func (r reported) isStale() bool {
	conditions := r.Status.Conditions
	if i := slices.IndexFunc(conditions, func(c map[string]any) bool { return c["type"] == "Ready" }); i >= 0 {
		conditions = conditions[i : i+1]
	}
	return r.statusLags() && (len(conditions) == 0 || slices.ContainsFunc(conditions, r.lags))
}

// has reports whether a condition has that status, for the latest spec.
func (r reported) has(conditionType, status string) bool {
	return slices.ContainsFunc(r.Status.Conditions, func(c map[string]any) bool {
		return strings.EqualFold(fmt.Sprint(c["type"]), conditionType) &&
			strings.EqualFold(fmt.Sprint(c["status"]), status) && !r.lags(c)
	})
}

func (r reported) String() string {
	if r.Metadata.DeletionTimestamp != nil {
		return "it is being deleted"
	}
	var conditions []string
	var said string // a Job has the same explanation in two conditions
	for _, c := range r.Status.Conditions {
		text := fmt.Sprint(c["type"], "=", c["status"])
		reason, _ := c["reason"].(string)
		message, _ := c["message"].(string)
		switch explanation := termtext.Excerpt(cmp.Or(message, reason), 400); {
		case r.lags(c) && c["status"] == "False" && explanation != "":
			// A controller that fails may say why, and leave its generation behind, as a Deployment's does under a quota.
			text += " (perhaps for an older spec: " + explanation + ")"
		case r.lags(c):
			text += " (for an older spec)"
		case explanation != "" && explanation != said:
			text, said = text+" ("+explanation+")", explanation
		}
		conditions = append(conditions, text)
	}
	const stale = "its controller has not reported on its latest spec"
	description := "its conditions are " + cmp.Or(strings.Join(conditions, ", "), "none")
	switch {
	case !r.isStale():
		return description
	case len(conditions) == 0:
		return stale
	}
	return stale + "; " + description
}

func describeConditions(_ context.Context, events ...watch.Event) (states []string) {
	for _, e := range events {
		states = append(states, reportedBy(e.Object).String())
	}
	return states
}

// judgeCondition is the judge of a wait for TYPE or TYPE=STATUS.
func judgeCondition(l api.Location, e watch.Event, wanted string) (bool, error) {
	state, r := awaited.State{Name: wanted}, reportedBy(e.Object)
	g := goal{state: wanted, countsTerminating: state.TellsOfTheEnd()}
	return judgeStatus(l, e, g, r.has(state.Condition()), r.String)
}

// judgeStatus judges an object whose status does or does not show the goal. l has a UID if no other object could reach
// the goal in this one's place.
func judgeStatus(l api.Location, e watch.Event, g goal, shown bool, describe func() string) (bool, error) {
	finished := isFinishedJob(e.Object)
	switch dying := isTerminating(e) && !finished && !g.countsTerminating; {
	case dying && l.UID != "":
		return false, fault.New(fault.Failed, "%s will never %s: it is being deleted", l, g)
	case dying: // another may take its name
		return false, nil
	case shown:
		return true, nil
	case finished, e.Pod != nil && status.HasFinished(e.Pod):
		return false, fault.New(fault.Failed, "%s will never %s, as it has finished: %s", l, g, describe())
	}
	return false, nil
}

func isTerminating(e watch.Event) bool {
	if e.Pod != nil {
		return e.Pod.DeletionTimestamp != nil
	}
	return e.Object.Metadata().DeletionTimestamp != nil
}

func isFinishedJob(object *api.Object) bool {
	if !object.Is(kinds.Jobs) {
		return false
	}
	r := reportedBy(object)
	return r.has("Complete", "True") || r.has("Failed", "True")
}
