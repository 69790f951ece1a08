package status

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
)

// LatestVersion stands for the minor version of the newest Kubernetes.
const LatestVersion = math.MaxUint

// A Row is what kubectl prints for a pod under READY, STATUS and RESTARTS.
type Row struct {
	Ready, Total int
	Status       string
	Restarts     int
}

// RowOf returns a pod's row, in the words of a Kubernetes of that minor version.
func RowOf(pod *corev1.Pod, minor uint) Row {
	r := Row{Total: len(pod.Spec.Containers), Status: cmp.Or(pod.Status.Reason, string(pod.Status.Phase))}
	if condition(pod, corev1.PodScheduled).Reason == corev1.PodReasonSchedulingGated {
		r.Status = corev1.PodReasonSchedulingGated
	}
	if sidecarRestarts, initializing := r.addInit(pod); !initializing || holds(pod, corev1.PodInitialized) {
		r.Restarts = sidecarRestarts
		r.addApps(pod, minor)
	}
	switch {
	case pod.DeletionTimestamp == nil:
	case pod.Status.Reason == "NodeLost":
		r.Status = "Unknown"
	case !HasFinished(pod) || minor < finishedOutranksTerminating:
		r.Status = "Terminating"
	}
	return r
}

// addInit walks the init containers up to the first that holds the pod back.
func (r *Row) addInit(pod *corev1.Pod) (sidecarRestarts int, initializing bool) {
	var sidecars []string
	for _, spec := range pod.Spec.InitContainers {
		if isSidecar(spec) {
			sidecars = append(sidecars, spec.Name)
		}
	}
	r.Total += len(sidecars)

	for i, status := range pod.Status.InitContainerStatuses {
		sidecar := slices.Contains(sidecars, status.Name)
		r.Restarts += int(status.RestartCount)
		if sidecar {
			sidecarRestarts += int(status.RestartCount)
		}
		switch ended, waiting := status.State.Terminated, status.State.Waiting; {
		case ended != nil && ended.ExitCode == 0:
			continue
		case sidecar && status.Started != nil && *status.Started:
			if status.Ready {
				r.Ready++
			}
			continue
		case ended != nil:
			r.Status = "Init:" + endWord(ended)
		case waiting != nil && waiting.Reason != "" && waiting.Reason != "PodInitializing":
			r.Status = "Init:" + waiting.Reason
		default:
			r.Status = fmt.Sprintf("Init:%d/%d", i, len(pod.Spec.InitContainers))
		}
		return sidecarRestarts, true
	}
	return sidecarRestarts, false
}

func (r *Row) addApps(pod *corev1.Pod, minor uint) {
	var firstWord, firstFailure string
	serving := false
	for _, status := range pod.Status.ContainerStatuses {
		r.Restarts += int(status.RestartCount)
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
			r.Ready++
		}
	}
	r.Status = cmp.Or(firstWord, r.Status)
	if r.Status != "Completed" {
		return
	}
	switch {
	case serving && holds(pod, corev1.PodReady):
		r.Status = "Running"
	case firstFailure != "" && minor >= failureOutranksCompleted:
		r.Status = firstFailure
	case serving:
		r.Status = "NotReady"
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
