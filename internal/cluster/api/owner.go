package api

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// An OwnerFilter picks a workload's pods from those that its selector matches, since several workloads may
// have the same selector. A pod that another workload controls never counts. One with no controller counts
// until the workload has been seen to have a pod of its own. A nil OwnerFilter lets all pods count.
type OwnerFilter struct {
	workload *Object
	hasOwn   bool
}

// A relation is what a pod is to a workload.
type relation int

const (
	ownPod relation = iota
	foreignPod
	uncontrolledPod
)

// Counts reports whether a pod counts, and remembers if it is one of the workload's own.
func (f *OwnerFilter) Counts(pod *Object) bool {
	if f == nil {
		return true
	}
	relation := f.relationOf(pod)
	f.hasOwn = f.hasOwn || relation == ownPod
	return relation == ownPod || relation == uncontrolledPod && !f.hasOwn
}

// HasOwn reports whether the workload has been seen to have a pod of its own. For a nil filter it is true.
func (f *OwnerFilter) HasOwn() bool { return f == nil || f.hasOwn }

// relationOf goes by the pod alone, and so needs no right to read ReplicaSets.
func (f *OwnerFilter) relationOf(pod *Object) relation {
	meta, kind := pod.Metadata(), f.workload.groupKind()
	controlsPods := kind.Kind != kinds.Services.Kind && slices.ContainsFunc(kinds.Workloads, f.workload.Is)
	controller := metav1.GetControllerOfNoCopy(meta)
	var controllerKind schema.GroupKind
	if controller != nil {
		controllerKind = schema.FromAPIVersionAndKind(controller.APIVersion, controller.Kind).GroupKind()
	}
	switch {
	case controllerKind == kind && controller.Name == f.workload.Name:
		return ownPod
	case controllerKind == kind:
		return foreignPod
	case !controlsPods: // a Service, a budget, or a custom workload that may work through any other
		return ownPod
	case controller == nil:
		return uncontrolledPod
	case kind.Kind == "Deployment" && controllerKind == schema.GroupKind{Group: appsv1.GroupName, Kind: "ReplicaSet"} &&
		isReplicaSetOf(f.workload.Name, controller.Name, meta.Labels[appsv1.DefaultDeploymentUniqueLabelKey]):
		return ownPod
	}
	return foreignPod
}

// isReplicaSetOf knows that a Deployment names its ReplicaSets NAME-HASH, and shortens NAME if that is too long.
func isReplicaSetOf(deployment, replicaSet, hash string) bool {
	const maxName = 253
	name, hasHash := strings.CutSuffix(replicaSet, "-"+hash)
	return hasHash && (name == deployment || len(replicaSet) == maxName && strings.HasPrefix(deployment, name))
}
