// Package status says how a pod and its containers are, from the pod's own fields and the evidence that its
// caller has. It makes no request.
package status

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// The kinds of container.
const (
	App       = "app"
	Init      = "init"
	Sidecar   = "sidecar"
	Ephemeral = "ephemeral"
)

// The states of a container. One that the node has not reported on is waiting.
const (
	Waiting    = "waiting"
	Running    = "running"
	Terminated = "terminated"
)

// UnknownCode stands for an exit code that is not known, as it does for CRI-O.
// Other negative codes are real ones on Windows.
const UnknownCode = -1

// A Summary is the part of a [Container] that package core shows, and documents.
type Summary struct {
	Name, Image, Kind, State string
	Ready                    bool
	Reason                   string
	ExitCode, Restarts       int
	LastReason               string
	LastExitCode             int
}

// A Container is the state of one of a pod's containers.
type Container struct {
	Summary
	Message   string    // goes with the Reason
	ranBefore bool      // the status tells of a previous run
	started   bool      // its startup probe, if any, has passed
	began     time.Time // of its latest run
}

func (c Container) hasFailed() bool { return c.State == Terminated && c.ExitCode != 0 }

// HasRun reports whether the container has ever started, and so has a log.
func (c Container) HasRun() bool { return c.State != Waiting || c.ranBefore }

// IsStarting reports whether the container is waiting, and nothing is known to be wrong with it.
func (c Container) IsStarting() bool {
	return c.State == Waiting && (c.Reason == "" || c.Reason == "ContainerCreating" || c.Reason == "PodInitializing")
}

// IsReady reports whether a pod can serve: its Ready condition is true, and it is not on its way out.
func IsReady(pod *corev1.Pod) bool {
	return holds(pod, corev1.PodReady) && pod.DeletionTimestamp == nil && !HasFinished(pod)
}

// HasFinished reports whether a pod has succeeded or failed.
func HasFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// LacksSandbox reports whether the node says that it has not set up the pod's volumes or network yet.
// Before Kubernetes 1.37 it goes on saying so until it has pulled the images and run the postStart hooks.
func LacksSandbox(pod *corev1.Pod) bool {
	return condition(pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionFalse
}

// MayRunUnreported reports whether a container may be running although its status says that it is being created.
// A node starts a pod's containers one by one, and reports on them together. So the report waits for the container's
// own postStart hook, and for the images and hooks of the others.
func MayRunUnreported(pod *corev1.Pod, c Container) bool {
	if !c.IsStarting() || c.Reason == "" || pod.DeletionTimestamp != nil {
		return false
	}
	return hasPostStartHook(SpecOf(pod, c.Name)) || c.Kind == App && len(pod.Spec.Containers) > 1
}

func hasPostStartHook(spec corev1.Container) bool {
	return spec.Lifecycle != nil && spec.Lifecycle.PostStart != nil
}

// condition returns the pod's condition of that type, or the zero value.
func condition(pod *corev1.Pod, conditionType corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return corev1.PodCondition{}
}

func holds(pod *corev1.Pod, conditionType corev1.PodConditionType) bool {
	return condition(pod, conditionType).Status == corev1.ConditionTrue
}

func isSidecar(init corev1.Container) bool {
	return init.RestartPolicy != nil && *init.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

// SpecOf returns the spec of an app or init container, or an empty one with that name.
func SpecOf(pod *corev1.Pod, name string) corev1.Container {
	for _, spec := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		if spec.Name == name {
			return spec
		}
	}
	return corev1.Container{Name: name}
}

// Claims returns the names of the claims that a pod's volumes need.
func Claims(pod *corev1.Pod) []string {
	var claims []string
	for _, volume := range pod.Spec.Volumes {
		switch {
		case volume.PersistentVolumeClaim != nil:
			claims = append(claims, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			claims = append(claims, pod.Name+"-"+volume.Name)
		}
	}
	return claims
}

// Containers returns the app containers, then the init containers and sidecars, then the ephemeral ones.
func Containers(pod *corev1.Pod) []Container {
	var all []Container
	for _, spec := range pod.Spec.Containers {
		all = append(all, containerOf(spec.Name, spec.Image, App, pod.Status.ContainerStatuses))
	}
	for _, spec := range pod.Spec.InitContainers {
		kind := Init
		if isSidecar(spec) {
			kind = Sidecar
		}
		all = append(all, containerOf(spec.Name, spec.Image, kind, pod.Status.InitContainerStatuses))
	}
	for _, spec := range pod.Spec.EphemeralContainers {
		all = append(all, containerOf(spec.Name, spec.Image, Ephemeral, pod.Status.EphemeralContainerStatuses))
	}
	return all
}

func containerOf(name, image, kind string, statuses []corev1.ContainerStatus) Container {
	c := Container{Summary: Summary{
		Name: name, Image: image, Kind: kind, State: Waiting, ExitCode: UnknownCode, LastExitCode: UnknownCode,
	}}
	i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == name })
	if i < 0 {
		return c
	}
	status := statuses[i]
	c.Ready, c.Restarts, c.started = status.Ready, int(status.RestartCount), status.Started == nil || *status.Started
	switch state := status.State; {
	case state.Terminated != nil:
		c.State, c.ExitCode = Terminated, int(state.Terminated.ExitCode)
		c.Reason, c.Message = state.Terminated.Reason, state.Terminated.Message
		if c.Reason == "StartError" || c.Reason == "ContainerCannotRun" { // any other message is the container's own
			c.Message = Redact(c.Message)
		}
		c.began = state.Terminated.StartedAt.Time
	case state.Running != nil:
		c.State, c.began = Running, state.Running.StartedAt.Time
	case state.Waiting != nil:
		c.Reason, c.Message = state.Waiting.Reason, Redact(state.Waiting.Message)
	}
	if last := status.LastTerminationState.Terminated; last != nil {
		c.LastReason, c.LastExitCode, c.ranBefore = last.Reason, int(last.ExitCode), true
		if c.State == Waiting {
			c.began = last.StartedAt.Time
		}
	}
	return c
}
