package status

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kstar-run/kstar/internal/termtext"
)

// A Warning is an Event of that type about a pod.
type Warning struct {
	Reason, Message string
	FieldPath       string // names the container, if it is about one
	Time            time.Time
}

// evidence is a pod's warnings, the oldest first.
type evidence struct {
	warnings []Warning
	wanted   bool // the problem is one that they could explain
}

// latest returns the message of the last warning that matches, or "".
func (e *evidence) latest(matches func(Warning) bool) string {
	e.wanted = true
	for _, warning := range slices.Backward(e.warnings) {
		if matches(warning) {
			return strings.TrimSpace(warning.Message)
		}
	}
	return ""
}

// probeDetails matches the query and the command of a probe, which may hold a password.
var probeDetails = regexp.MustCompile(`(://[^?" ]*)\?[^" ]*|(command) "(?:\\.|[^"\\])*"`)

// ofProbe returns how a probe of one of the kinds, such as Readiness, has last failed in the run that began at since.
func (e *evidence) ofProbe(c Container, since time.Time, kinds ...string) string {
	message := e.latest(func(w Warning) bool {
		kind, _, _ := strings.Cut(w.Message, " probe ")
		return w.Reason == "Unhealthy" && slices.Contains(kinds, kind) &&
			strings.HasSuffix(w.FieldPath, "{"+c.Name+"}") && !w.Time.Before(since)
	})
	return strings.TrimSuffix(termtext.Excerpt(probeDetails.ReplaceAllString(message, "$1$2"), 400), ":")
}

// ofSetUp returns what has last kept the node from setting the pod up.
func (e *evidence) ofSetUp() string {
	return e.latest(func(w Warning) bool {
		return slices.Contains([]string{
			"FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox", "NetworkNotReady",
			"FailedCreatePodContainer", "FailedPrepareDynamicResources",
		}, w.Reason)
	})
}
