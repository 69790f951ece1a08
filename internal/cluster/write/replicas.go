package write

import (
	"context"
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// A workload that gets an autoscaler drops the replicas from its manifest. Until the autoscaler has scaled it, the
// field is still the earlier manifest's, and to remove it would scale the workload to 1.

var (
	replicasPath = fieldpath.MakePathOrDie("spec", "replicas")
	autoscalers  = kinds.Resource{
		GroupVersionResource: autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers"),
		Kind:                 "HorizontalPodAutoscaler", Namespaced: true,
	}
)

// droppedReplicas returns the object's count of replicas, if an earlier manifest has set it and this one lacks it.
func (a *application) droppedReplicas() (count int64, isDropped bool) {
	o := a.ownership
	count, hasCount := valueAt(o.live, replicasPath).(int64)
	if !hasCount || o.manifestHas(replicasPath) || count == 1 && a.manifest.isBuiltIn() { // 1 is the default
		return 0, false
	}
	earlier := o.applier.fields.Union(o.superseded())
	if a.options.Manager == "" {
		left := o.leftovers()
		earlier = earlier.Union(left.applied).Union(left.created)
		if a.options.TakeOver {
			earlier = earlier.Union(left.unclear)
		}
	}
	return count, earlier.Has(replicasPath)
}

// keepAutoscaledReplicas puts a dropped count back into the manifest if an autoscaler is in charge of it.
func (a *application) keepAutoscaledReplicas(ctx context.Context) error {
	count, isDropped := a.droppedReplicas()
	if !isDropped {
		return nil
	}
	isAutoscaled, err := a.isAutoscaled(ctx)
	if isAutoscaled {
		a.manifest.hasLiveReplicas = unstructured.SetNestedField(a.manifest.Object, count, "spec", "replicas") == nil
	}
	return err
}

// forgetLiveReplicas takes out what keepAutoscaledReplicas has put in, as the count may have changed since.
func (m *manifest) forgetLiveReplicas() {
	if m.hasLiveReplicas {
		unstructured.RemoveNestedField(m.Object, "spec", "replicas")
		m.hasLiveReplicas = false
	}
}

// isAutoscaled looks among the manifests of the call, and then in the cluster as far as it may.
func (a *application) isAutoscaled(ctx context.Context) (bool, error) {
	if slices.ContainsFunc(a.siblings, func(m *manifest) bool {
		return m.is(autoscalers) && anyOr(m.GetNamespace(), a.target.Namespace) && a.isTargetOf(m.Object)
	}) {
		return true, nil
	}
	listed, _, err := a.client.List(ctx, api.Request{Resource: autoscalers, Namespace: a.target.Namespace})
	if fault.Is(err, fault.Forbidden, fault.NotFound, fault.Denied) {
		return false, nil
	}
	return slices.ContainsFunc(listed, func(object *api.Object) bool {
		var fields map[string]any
		return object.Decode(&fields) == nil && a.isTargetOf(fields)
	}), err
}

func (a *application) isTargetOf(autoscaler map[string]any) bool {
	ref, _, _ := unstructured.NestedStringMap(autoscaler, "spec", "scaleTargetRef")
	return ref["name"] == a.target.Name &&
		schema.FromAPIVersionAndKind(ref["apiVersion"], ref["kind"]).GroupKind() == a.target.Resource.GroupKind()
}

// noteRescaling prepares a warning if the answer to the apply shows that the dropped count has fallen to its default.
func (a *application) noteRescaling(answer []byte) {
	if a.ownership == nil {
		return
	}
	before, isDropped := a.droppedReplicas()
	if !isDropped {
		return
	}
	fields, _ := a.decode(answer) // the caller reports an answer that does not decode
	if after, hasCount := valueAt(fields, replicasPath).(int64); hasCount && after != before {
		a.warnings = append(a.warnings, fmt.Sprintf(
			"%s: the manifest no longer has spec.replicas, and no autoscaler was seen for it, so it scales from %d to %d",
			a.target, before, after))
	}
}
