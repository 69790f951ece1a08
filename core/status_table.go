package core

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// The minor versions at which the API server's wording changed.
const (
	finishedOutranksTerminating = 31
	failureOutranksCompleted    = 35
	latestWording               = math.MaxUint
)

// A row is what the API server prints for a pod under READY, STATUS and RESTARTS.
type row struct {
	ready, total int
	status       string
	restarts     int
}

func tableRow(pod *corev1.Pod, minor uint) row {
	r := row{total: len(pod.Spec.Containers), status: cmp.Or(pod.Status.Reason, string(pod.Status.Phase))}
	if condition(pod, corev1.PodScheduled).Reason == corev1.PodReasonSchedulingGated {
		r.status = corev1.PodReasonSchedulingGated
	}
	if sidecarRestarts, initializing := r.addInit(pod); !initializing || holds(pod, corev1.PodInitialized) {
		r.restarts = sidecarRestarts
		r.addApps(pod, minor)
	}
	switch {
	case pod.DeletionTimestamp == nil:
	case pod.Status.Reason == "NodeLost":
		r.status = "Unknown"
	case !finished(pod) || minor < finishedOutranksTerminating:
		r.status = "Terminating"
	}
	return r
}

// addInit walks the init containers up to the first that holds the pod back.
func (r *row) addInit(pod *corev1.Pod) (sidecarRestarts int, initializing bool) {
	var sidecars []string
	for _, spec := range pod.Spec.InitContainers {
		if isSidecar(spec) {
			sidecars = append(sidecars, spec.Name)
		}
	}
	r.total += len(sidecars)

	for i, status := range pod.Status.InitContainerStatuses {
		sidecar := slices.Contains(sidecars, status.Name)
		r.restarts += int(status.RestartCount)
		if sidecar {
			sidecarRestarts += int(status.RestartCount)
		}
		switch ended, waiting := status.State.Terminated, status.State.Waiting; {
		case ended != nil && ended.ExitCode == 0:
			continue
		case sidecar && status.Started != nil && *status.Started:
			if status.Ready {
				r.ready++
			}
			continue
		case ended != nil:
			r.status = "Init:" + endWord(ended)
		case waiting != nil && waiting.Reason != "" && waiting.Reason != "PodInitializing":
			r.status = "Init:" + waiting.Reason
		default:
			r.status = fmt.Sprintf("Init:%d/%d", i, len(pod.Spec.InitContainers))
		}
		return sidecarRestarts, true
	}
	return sidecarRestarts, false
}

func (r *row) addApps(pod *corev1.Pod, minor uint) {
	var firstWord, firstFailure string
	serving := false
	for _, status := range pod.Status.ContainerStatuses {
		r.restarts += int(status.RestartCount)
		switch ended, waiting := status.State.Terminated, status.State.Waiting; {
		case waiting != nil && waiting.Reason != "":
			firstWord = cmp.Or(firstWord, waiting.Reason)
		case ended != nil:
			firstWord = cmp.Or(firstWord, endWord(ended))
			if ended.ExitCode != 0 {
				firstFailure = cmp.Or(firstFailure, endWord(ended))
			}
		case status.Ready && status.State.Running != nil:
			serving = true
			r.ready++
		}
	}
	if r.status = cmp.Or(firstWord, r.status); r.status != "Completed" {
		return
	}
	switch {
	case serving && holds(pod, corev1.PodReady):
		r.status = "Running"
	case firstFailure != "" && minor >= failureOutranksCompleted:
		r.status = firstFailure
	case serving:
		r.status = "NotReady"
	}
}

func endWord(ended *corev1.ContainerStateTerminated) string {
	switch {
	case ended.Reason != "":
		return ended.Reason
	case ended.Signal != 0:
		return fmt.Sprintf("Signal:%d", ended.Signal)
	}
	return fmt.Sprintf("ExitCode:%d", ended.ExitCode)
}
