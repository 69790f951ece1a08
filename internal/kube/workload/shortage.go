package workload

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// FailedCreate is the reason of a controller's event, and of its condition, for a pod that it could not create.
const FailedCreate = "FailedCreate"

// A State has the fields of a Deployment, ReplicaSet, StatefulSet, DaemonSet or Job that tell whether it has created
// its pods. The JSON of any of them decodes into it.
type State struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Replicas       *int32 `json:"replicas"`
		Paused         bool   `json:"paused"`
		Parallelism    *int32 `json:"parallelism"`
		Completions    *int32 `json:"completions"`
		Suspend        bool   `json:"suspend"`
		UpdateStrategy struct {
			RollingUpdate struct {
				MaxSurge intstr.IntOrString `json:"maxSurge"`
			} `json:"rollingUpdate"`
		} `json:"updateStrategy"`
	} `json:"spec"`
	Status struct {
		Replicas               int32       `json:"replicas"`
		DesiredNumberScheduled int32       `json:"desiredNumberScheduled"`
		CurrentNumberScheduled int32       `json:"currentNumberScheduled"`
		UpdatedNumberScheduled int32       `json:"updatedNumberScheduled"`
		UpdatedReplicas        int32       `json:"updatedReplicas"`
		Active                 int32       `json:"active"`
		Succeeded              int32       `json:"succeeded"`
		Conditions             []condition `json:"conditions"`
	} `json:"status"`
}

type condition struct {
	Type    string                 `json:"type"`
	Status  corev1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason"`
	Message string                 `json:"message"`
}

// LacksPods reports whether a workload of a kind has fewer pods than it asks for now.
func (s *State) LacksPods(kind string) bool {
	replicas := *cmp.Or(s.Spec.Replicas, new(int32(1)))
	switch {
	case s.Metadata.DeletionTimestamp != nil:
		return false
	case kind == "Deployment":
		return s.Status.UpdatedReplicas < replicas
	case kind == "DaemonSet":
		// With a surge, a node keeps its old pod until the new one is there.
		surge, _ := intstr.GetScaledValueFromIntOrPercent(&s.Spec.UpdateStrategy.RollingUpdate.MaxSurge, 100, true)
		return s.Status.CurrentNumberScheduled < s.Status.DesiredNumberScheduled ||
			surge > 0 && s.Status.UpdatedNumberScheduled < s.Status.DesiredNumberScheduled
	case kind == "Job":
		return s.Status.Active < s.wantedByJob()
	}
	return s.Status.Replicas < replicas
}

// wantedByJob returns how many pods a Job is to have running.
func (s *State) wantedByJob() int32 {
	ends := []batchv1.JobConditionType{
		batchv1.JobComplete, batchv1.JobFailed, batchv1.JobSuccessCriteriaMet, batchv1.JobFailureTarget,
	}
	isEnding := slices.ContainsFunc(s.Status.Conditions, func(c condition) bool {
		return c.Status == corev1.ConditionTrue && slices.Contains(ends, batchv1.JobConditionType(c.Type))
	})
	parallelism := *cmp.Or(s.Spec.Parallelism, new(int32(1)))
	switch {
	case isEnding || s.Spec.Suspend:
		return 0
	case s.Spec.Completions != nil:
		return min(parallelism, *s.Spec.Completions-s.Status.Succeeded)
	case s.Status.Succeeded > 0: // with no number of completions, the first success ends the starting of pods
		return 0
	}
	return parallelism
}

// CreationFailure returns why a Deployment or a ReplicaSet last failed to create a pod, or "" if it has succeeded
// since. The other kinds have no such condition, and a paused Deployment does not keep its own up to date.
func (s *State) CreationFailure() string {
	for _, c := range s.Status.Conditions {
		isFailure := c.Type == string(appsv1.ReplicaSetReplicaFailure) && c.Status == corev1.ConditionTrue
		if isFailure && c.Reason == FailedCreate && !s.Spec.Paused {
			return c.Message
		}
	}
	return ""
}
