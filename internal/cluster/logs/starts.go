package logs

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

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

func notStarted(kind string, pod *corev1.Pod, container string) error {
	return fault.New(kind, "container %s of pod %s has not started, so it has no log", container, pod.Name).
		WithHint("%s", status.Problem(pod))
}
