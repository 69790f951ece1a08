package sim

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The lists of a pod's spec that hold containers.
const (
	initList      = "initContainers"
	appList       = "containers"
	ephemeralList = "ephemeralContainers"
)

// A container is one of a pod's, of any kind.
type container struct {
	corev1.Container
	pod    *corev1.Pod
	list   string
	index  int
	target string // of an ephemeral one
}

// containersOf returns a pod's containers in the order in which they start.
func containersOf(pod *corev1.Pod) (all []container) {
	for i, c := range pod.Spec.InitContainers {
		all = append(all, container{Container: c, pod: pod, list: initList, index: i})
	}
	for i, c := range pod.Spec.Containers {
		all = append(all, container{Container: c, pod: pod, list: appList, index: i})
	}
	for i, c := range pod.Spec.EphemeralContainers {
		all = append(all, container{
			Container: corev1.Container(c.EphemeralContainerCommon), pod: pod, list: ephemeralList, index: i,
			target: c.TargetContainerName,
		})
	}
	return all
}

// containerNamed finds a container. With no name it is the one that kubectl would pick.
func containerNamed(pod *corev1.Pod, name string) (container, bool) {
	name = cmp.Or(name, pod.Annotations["kubectl.kubernetes.io/default-container"], pod.Spec.Containers[0].Name)
	all := containersOf(pod)
	if i := slices.IndexFunc(all, func(c container) bool { return c.Name == name }); i >= 0 {
		return all[i], true
	}
	return container{}, false
}

// status returns the container's place in the pod's status, which it makes if need be.
// The pointer is good until the next call for a container that has none.
func (c container) status() *corev1.ContainerStatus {
	statuses := map[string]*[]corev1.ContainerStatus{
		initList: &c.pod.Status.InitContainerStatuses, appList: &c.pod.Status.ContainerStatuses,
		ephemeralList: &c.pod.Status.EphemeralContainerStatuses,
	}[c.list]
	i := slices.IndexFunc(*statuses, func(s corev1.ContainerStatus) bool { return s.Name == c.Name })
	if i < 0 {
		reason := "ContainerCreating"
		if len(c.pod.Spec.InitContainers) > 0 && c.list != ephemeralList {
			reason = "PodInitializing"
		}
		i = len(*statuses)
		*statuses = append(*statuses, corev1.ContainerStatus{Name: c.Name, Image: c.Image, State: waiting(reason, "")})
	}
	return &(*statuses)[i]
}

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

func (c container) isSidecar() bool {
	return c.list == initList && c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

// runsForGood reports whether the container is meant never to end.
func (c container) runsForGood() bool {
	return c.isSidecar() || c.list == appList && c.pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
}

// isOver reports whether the container has ended, and will not start again.
func (c container) isOver() bool {
	switch ended := c.status().State.Terminated; {
	case ended == nil:
		return false
	case c.list == ephemeralList || c.pod.DeletionTimestamp != nil || isFinished(c.pod):
		return true
	default:
		return !c.runsForGood() && (ended.ExitCode == 0 || c.pod.Spec.RestartPolicy == corev1.RestartPolicyNever)
	}
}

func (c container) hasFailed() bool { return c.isOver() && c.status().State.Terminated.ExitCode != 0 }

// holdsUpTheRest reports whether it is an init container for which the later ones must still wait.
func (c container) holdsUpTheRest() bool {
	status := c.status()
	if c.isSidecar() {
		return status.State.Waiting != nil && status.LastTerminationState.Terminated == nil
	}
	return c.list == initList && (status.State.Terminated == nil || status.State.Terminated.ExitCode != 0)
}

func isFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// summarize works out a pod's phase and conditions from its containers' states.
func summarize(pod *corev1.Pod) {
	initialized, ready, begun, over, failed := true, true, true, true, false
	for _, c := range containersOf(pod) {
		status := c.status()
		initialized = initialized && !c.holdsUpTheRest()
		if c.list == appList || c.isSidecar() {
			ready = ready && status.Ready
		}
		if c.list == appList {
			begun = begun && (status.State.Waiting == nil || status.LastTerminationState.Terminated != nil)
			over = over && c.isOver()
		}
		failed = failed || c.list != ephemeralList && !c.isSidecar() && c.hasFailed()
	}
	switch {
	case isFinished(pod):
	case failed && (over || !initialized):
		pod.Status.Phase = corev1.PodFailed
	case over:
		pod.Status.Phase = corev1.PodSucceeded
	case initialized && begun:
		pod.Status.Phase = corev1.PodRunning
	default:
		pod.Status.Phase = corev1.PodPending
	}
	setCondition(pod, corev1.PodScheduled, true, "")
	setCondition(pod, corev1.PodInitialized, initialized, "ContainersNotInitialized")
	setCondition(pod, corev1.ContainersReady, ready, "ContainersNotReady")
	for _, gate := range pod.Spec.ReadinessGates {
		ready = ready && hasCondition(pod, gate.ConditionType)
	}
	setCondition(pod, corev1.PodReady, ready, "ContainersNotReady")
}

// hasCondition reports whether a condition of the pod is true.
func hasCondition(pod *corev1.Pod, conditionType corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == conditionType && c.Status == corev1.ConditionTrue
	})
}

func setCondition(pod *corev1.Pod, conditionType corev1.PodConditionType, holds bool, whyNot string) {
	condition := corev1.PodCondition{
		Type: conditionType, Status: corev1.ConditionFalse, Reason: whyNot, LastTransitionTime: metav1.Now(),
	}
	if holds {
		condition.Status, condition.Reason = corev1.ConditionTrue, ""
	}
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == conditionType })
	switch {
	case i < 0:
		pod.Status.Conditions = append(pod.Status.Conditions, condition)
	case pod.Status.Conditions[i].Status != condition.Status:
		pod.Status.Conditions[i] = condition
	}
}
