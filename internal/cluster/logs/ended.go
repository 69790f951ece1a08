package logs

import (
	"cmp"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/watch"
	"github.com/kstar-run/kstar/internal/kube/status"
)

// outlived returns a pod's container of that name, and whether it has ended for good while another keeps the pod from
// finishing, as a proxy does that nothing tells to stop.
func outlived(pod *corev1.Pod, name string) (status.Container, bool) {
	container, err := lookup.Container(pod, name)
	goesOn := func(c status.Container) bool { return c.Kind == status.App && !status.HasEndedForGood(pod, c) }
	return container, err == nil && !status.HasFinished(pod) && status.HasEndedForGood(pod, container) &&
		slices.ContainsFunc(status.Containers(pod), goesOn)
}

// jobWork tells when one container has done its part of a Job, although other containers keep the Job from ending.
type jobWork struct {
	spec      batchv1.JobSpec
	container string
	pods      map[types.UID]*corev1.Pod
}

// isDone takes in an event of the Job's pods. It reports whether the container has ended for good in each that is
// left, and has given the Job no reason to make another. After an init container has succeeded, a later one may still
// fail and so bring a new attempt, which is not waited for.
func (j *jobWork) isDone(event watch.Event) bool {
	j.pods[event.Pod.UID] = event.Pod
	if event.Left() {
		delete(j.pods, event.Pod.UID)
	}
	if _, is := outlived(event.Pod, j.container); !is && !status.HasFinished(event.Pod) {
		return false
	}
	var held, succeeded, failed int32
	for _, pod := range j.pods {
		container, isOutlived := outlived(pod, j.container)
		switch {
		case pod.Status.Phase == corev1.PodSucceeded:
			succeeded++
		case pod.Status.Phase == corev1.PodFailed:
			failed++
		case !isOutlived || pod.DeletionTimestamp != nil:
			return false
		case container.ExitCode == 0 && (container.Kind == status.App || container.Kind == status.Init):
			held, succeeded = held+1, succeeded+1
		case container.Kind != status.App:
			return false
		default:
			held, failed = held+1, failed+1
		}
	}
	completions := *cmp.Or(j.spec.Completions, new(int32(1)))
	return held > 0 && (succeeded >= completions || j.spec.BackoffLimit != nil && failed > *j.spec.BackoffLimit)
}
