package core

import (
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// An ownerFilter picks a workload's pods from those that its selector matches, since several workloads may
// have the same selector. A pod that another workload controls never counts. One with no controller counts
// until the workload has been seen to have a pod of its own. A nil ownerFilter lets all pods count.
type ownerFilter struct {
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

func newOwnerFilter(res resource, selection Selection) *ownerFilter {
	if selection.Owner == nil || res.GroupResource() != pods.GroupResource() {
		return nil
	}
	return &ownerFilter{workload: selection.Owner}
}

// relationOf goes by the pod alone, and so needs no right to read ReplicaSets.
func (f *ownerFilter) relationOf(pod *Object) relation {
	var meta struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
	}
	_ = decodeQuickly(pod.raw, &meta) // newObject has read it
	controller, kind := metav1.GetControllerOfNoCopy(&meta.Metadata), f.workload.groupKind()
	controlsPods := kind.Kind != "Service" && slices.ContainsFunc(workloads, func(r resource) bool { return r.groupKind() == kind })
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
		isReplicaSetOf(f.workload.Name, controller.Name, meta.Metadata.Labels[appsv1.DefaultDeploymentUniqueLabelKey]):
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

// counts judges one pod, and learns from it.
func (f *ownerFilter) counts(pod *Object) bool {
	if f == nil {
		return true
	}
	relation := f.relationOf(pod)
	f.hasOwn = f.hasOwn || relation == ownPod
	return relation == ownPod || relation == uncontrolledPod && !f.hasOwn
}

// keepOwned returns those of a list that count. podOf gives an item's object.
func keepOwned[T any](ctx context.Context, c *Client, f *ownerFilter, selection Selection, items []T, podOf func(T) *Object) ([]T, error) {
	if f == nil {
		return items, nil
	}
	excluded := func(item T) bool { return !f.counts(podOf(item)) }
	items = slices.DeleteFunc(items, excluded)
	if len(items) > 0 && !f.hasOwn && (selection.Fields != "" || selection.Name != "") { // which may have hidden the workload's own pods
		r, err := c.selecting(ctx, pods, Selection{Namespace: selection.Namespace, Labels: selection.Labels})
		if err == nil {
			var all []*Object
			all, _, err = c.list(ctx, r)
			f.hasOwn = slices.ContainsFunc(all, func(pod *Object) bool { return f.relationOf(pod) == ownPod })
		}
		if err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(items, excluded), nil // again, for those that came before the first pod of its own
}

func itself(object *Object) *Object { return object }
