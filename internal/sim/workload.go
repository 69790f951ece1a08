package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const maxReplicas = 1000

// addPods makes the pods of a workload that has none, as its controller would have done by now.
func (l *load) addPods(o object) error {
	if o.GetAPIVersion() != "apps/v1" || o.GetKind() == "ControllerRevision" || len(o.GetOwnerReferences()) > 0 {
		return nil
	}
	spec := as[appsv1.ReplicaSet](o).Spec // the others have the same fields
	selector, err := metav1.LabelSelectorAsSelector(spec.Selector)
	replicas := *cmp.Or(spec.Replicas, new(int32(1)))
	switch {
	case err != nil || selector.Empty() || !selector.Matches(labels.Set(spec.Template.Labels)):
		return fmt.Errorf("%s %s needs a spec.selector that matches the labels of its template", o.GetKind(), o.GetName())
	case replicas < 0:
		return fmt.Errorf("%s %s cannot have %d replicas", o.GetKind(), o.GetName(), replicas)
	case l.hasPods(o.GetNamespace(), spec.Selector.MatchLabels, selector):
		return nil
	case replicas > maxReplicas:
		return notImitated("more than %d replicas", maxReplicas)
	}
	for i := range replicas {
		pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: spec.Template.ObjectMeta, Spec: spec.Template.Spec}
		pod.Namespace, pod.Name, pod.CreationTimestamp = o.GetNamespace(), fmt.Sprint(o.GetName(), "-", i), o.GetCreationTimestamp()
		if o.GetKind() == "StatefulSet" {
			pod.Labels = labels.Merge(pod.Labels, labels.Set{appsv1.StatefulSetPodNameLabel: pod.Name, appsv1.PodIndexLabel: fmt.Sprint(i)})
			for _, claim := range as[appsv1.StatefulSet](o).Spec.VolumeClaimTemplates {
				pod.Spec.Volumes = append(slices.Clip(pod.Spec.Volumes), corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
					PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + pod.Name},
				}})
			}
		}
		if err := l.add(toObject(pod)); err != nil {
			return fmt.Errorf("the template of %s %s: %s", o.GetKind(), o.GetName(), err.Error()) // its fields are not the workload's
		}
	}
	return nil
}

// A labelKey is one label in a namespace, or with no name all of the namespace.
type labelKey struct{ namespace, name, value string }

// hasPods reports whether a pod matches that was not made for another workload of this load.
func (l *load) hasPods(namespace string, required map[string]string, selector labels.Selector) bool {
	if l.podsByLabel == nil {
		l.podsByLabel = map[labelKey][]labels.Set{}
		l.indexPods(l.objects)
		l.indexPods(l.cluster.objects)
	}
	candidates := l.podsByLabel[labelKey{namespace: namespace}]
	for name := range maps.Keys(required) {
		if some := l.podsByLabel[labelKey{namespace, name, required[name]}]; len(some) < len(candidates) {
			candidates = some
		}
	}
	return slices.ContainsFunc(candidates, func(set labels.Set) bool { return selector.Matches(set) })
}

func (l *load) indexPods(objects map[key]object) {
	for k, o := range objects {
		if k.resource != podResource {
			continue
		}
		set, all := o.GetLabels(), labelKey{namespace: k.namespace}
		l.podsByLabel[all] = append(l.podsByLabel[all], set)
		for name, value := range set {
			label := labelKey{k.namespace, name, value}
			l.podsByLabel[label] = append(l.podsByLabel[label], set)
		}
	}
}
