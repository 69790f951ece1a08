package logs

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/watch"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/status"
)

// starts has the name of each wanted container, and the latest pod in which that was waiting. The pod is nil once a
// container of that name has run in any.
type starts map[string]*corev1.Pod

func (s starts) note(event watch.Event, wanted []status.Container) {
	mayHaveRunUnseen := event.Type == watch.Deleted && event.Resynced // which is a gap
	for _, container := range wanted {
		waitingIn, isKnown := s[container.Name]
		switch {
		case container.HasRun() || mayHaveRunUnseen:
			s[container.Name] = nil
		case !isKnown || waitingIn != nil:
			s[container.Name] = event.Pod
		}
	}
}

// check returns an error unless each wanted container has run. target is the pod or the Job, which has ended.
func (s starts) check(target string) error {
	if len(s) == 0 {
		return fault.New(fault.NotFound, "%s has ended, and has no pod with such a log", target)
	}
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if pod := s[name]; pod != nil {
			return notStarted(fault.Failed, pod, name)
		}
	}
	return nil
}

var errNotStarted = errors.New("has not started")

func notStarted(kind string, pod *corev1.Pod, container string) error {
	return fault.New(kind, "container %s of pod %s %w, so it has no log", container, pod.Name, errNotStarted).
		WithHint("%s", status.Problem(pod))
}

// delays has what was last said of each pod in which a container that is followed has not started.
type delays map[types.UID]string

// explain says which of the wanted containers have no log yet, and why, unless it has just said the same.
func (d delays) explain(ctx context.Context, c *api.Client, event watch.Event, wanted []status.Container) {
	pod := event.Pod
	var names []string
	for _, container := range wanted {
		if !container.HasRun() {
			names = append(names, pod.Name+"/"+container.Name)
		}
	}
	if len(names) == 0 || event.Left() {
		delete(d, pod.UID)
		return
	}
	say, format := c.Inform, "waiting for %s to start"
	if status.HasFinished(pod) {
		say, format = c.Warn, "there is no log of %s, as the pod has ended first"
	}
	message := fmt.Sprintf(format, strings.Join(names, ", "))
	if problem := status.Problem(pod); problem != "" {
		message += ": " + problem
	}
	if message != d[pod.UID] {
		d[pod.UID] = message
		say(ctx, "%s", message)
	}
}
