package status

import (
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kstar-run/kstar/internal/fault/termtext"
)

// Evidence is what other objects say about a pod. Any of it may be missing.
type Evidence struct {
	Events []Event // the oldest first
	// UnboundClaims are the names of those claims in the pod's namespace that have no volume yet.
	UnboundClaims []string
}

// An Event is one that is about a pod.
type Event struct {
	Reason, Message string
	FieldPath       string // names the container, if it is about one
	Time            time.Time
}

// Needs say which [Evidence] could explain a problem. The zero value means that the pod itself shows all there is.
type Needs struct {
	Warnings, NormalEvents, Claims bool
}

// A diagnosis looks for the cause of one pod's problem, and notes what it has looked for.
type diagnosis struct {
	Evidence
	needs Needs
}

// combinedPrefix begins a message once its source has sent ten that have the same reason and differ in their text.
const combinedPrefix = "(combined from similar events): "

// latest returns the last event that matches, or the zero value.
func (d *diagnosis) latest(matches func(Event) bool) Event {
	for _, event := range slices.Backward(d.Events) {
		event.Message = strings.TrimSpace(strings.TrimPrefix(event.Message, combinedPrefix))
		if matches(event) {
			event.Message = Redact(event.Message)
			return event
		}
	}
	return Event{}
}

// container returns the name of the container that the event is about, or "".
func (e Event) container() string {
	_, name, _ := strings.Cut(e.FieldPath, "{")
	return strings.TrimSuffix(name, "}")
}

// isOfRun reports whether the event is about a container's latest run.
func (e Event) isOfRun(c Container) bool { return e.container() == c.Name && !e.Time.Before(c.began) }

// probeFailure returns how a probe of one of the kinds, such as Readiness, has last failed in a container's latest run.
func (d *diagnosis) probeFailure(c Container, kinds ...string) string {
	d.needs.Warnings = true
	event := d.latest(func(e Event) bool {
		kind, _, _ := strings.Cut(e.Message, " probe ")
		return e.Reason == "Unhealthy" && slices.Contains(kinds, kind) && e.isOfRun(c)
	})
	return strings.TrimSuffix(termtext.Excerpt(event.Message, 400), ":")
}

// hookHasFailed reports whether the postStart hook has failed in a container's latest run.
func (d *diagnosis) hookHasFailed(c Container) bool {
	d.needs.Warnings = true
	return slices.ContainsFunc(d.Events, func(e Event) bool { return e.Reason == "FailedPostStartHook" && e.isOfRun(c) })
}

// setUpFailures are the reasons of the events that tell why a node cannot set up a pod's volumes or network.
var setUpFailures = []string{
	"FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox", "NetworkNotReady",
	"FailedCreatePodContainer", "FailedPrepareDynamicResources",
}

// startSteps are the reasons of the events with which a node starts a container, in their order.
// Each proves that the pod had been set up by then.
var startSteps = []string{"Pulling", "Pulled", "Created", "Started"}

// lastStep returns the latest event that tells how far the node has come with the containers that wait.
func (d *diagnosis) lastStep() Event {
	var last Event
	for _, event := range d.Events {
		// Times are in whole seconds, so within one second the order of the steps decides.
		step, lastStep := slices.Index(startSteps, event.Reason), slices.Index(startSteps, last.Reason)
		if step >= 0 && (event.Time.After(last.Time) || step >= lastStep) {
			last = event
		}
	}
	return last
}

// setUpFailure returns what keeps the node from setting the pod up, unless the node has got further since.
func (d *diagnosis) setUpFailure() string {
	failure := d.latest(func(e Event) bool { return slices.Contains(setUpFailures, e.Reason) })
	if step := d.lastStep(); step.Reason != "" && !failure.Time.After(step.Time) {
		return ""
	}
	return failure.Message
}

// aboutVolumes matches what the scheduler says when a claim is in the way. It does not name the claim.
var aboutVolumes = regexp.MustCompile(`unbound \w+ PersistentVolumeClaims|volumes to bind|VolumeBinding|free storage`)

// describeClaims ends a sentence with those of a pod's claims that are not bound. If it has only one, and the
// scheduler has complained, that is known without looking.
func (d *diagnosis) describeClaims(pod *corev1.Pod, blamed bool) string {
	claims := Claims(pod)
	unbound := claims
	if len(claims) > 1 || len(claims) == 1 && !blamed {
		d.needs.Claims = true
		unbound = slices.DeleteFunc(slices.Clone(claims), func(name string) bool {
			return !slices.Contains(d.UnboundClaims, name)
		})
	}
	switch {
	case len(unbound) == 1:
		return "; its claim " + unbound[0] + " is not bound, and the claim's events say why"
	case len(unbound) > 1:
		return "; its claims " + strings.Join(unbound, ", ") + " are not bound, and their events say why"
	case len(claims) > 0 && blamed:
		return "; its claims are " + strings.Join(claims, ", ")
	}
	return ""
}
