package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

const maxReplicas = 1000

// A workload has the fields that the controllers read, of whichever of their kinds it is.
type workload struct {
	metav1.PartialObjectMetadata `json:",inline"`
	Spec                         struct {
		Replicas             *int32                           `json:"replicas"`
		Selector             *metav1.LabelSelector            `json:"selector"`
		Template             corev1.PodTemplateSpec           `json:"template"`
		Paused               bool                             `json:"paused"`
		Strategy             appsv1.DeploymentStrategy        `json:"strategy"`
		UpdateStrategy       appsv1.StatefulSetUpdateStrategy `json:"updateStrategy"`
		VolumeClaimTemplates []corev1.PersistentVolumeClaim   `json:"volumeClaimTemplates"`
		MinReadySeconds      int32                            `json:"minReadySeconds"`
		PodManagementPolicy  appsv1.PodManagementPolicyType   `json:"podManagementPolicy"`
		ClaimRetention       claimRetention                   `json:"persistentVolumeClaimRetentionPolicy"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64  `json:"observedGeneration"`
		CurrentRevision    string `json:"currentRevision"`
		UpdateRevision     string `json:"updateRevision"`
	} `json:"status"`
}

type claimRetention = appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy

// isControlled reports whether an object gets a controller. A ReplicaSet leaves its pods to its Deployment.
func isControlled(o object) bool {
	switch o.GetAPIVersion() + " " + o.GetKind() {
	case "apps/v1 Deployment", "apps/v1 StatefulSet", "apps/v1 DaemonSet", "batch/v1 Job":
		return true
	case "apps/v1 ReplicaSet":
		return len(o.GetOwnerReferences()) == 0
	}
	return false
}

func admitWorkload(o object) field.ErrorList {
	spec := field.NewPath("spec")
	if o.Object["spec"] == nil {
		return field.ErrorList{field.Required(spec, "")}
	}
	if o.GetKind() == "Job" && as[workload](o).Spec.Selector == nil {
		setDefault(o, o.GetName(), "spec", "selector", "matchLabels", batchv1.JobNameLabel)
	} else if o.GetKind() != "Job" && o.GetKind() != "DaemonSet" {
		setDefault(o, int64(1), "spec", "replicas")
	}
	w := as[workload](o)
	pod := w.newPod(0)
	switch selector, err := metav1.LabelSelectorAsSelector(w.Spec.Selector); {
	case err != nil: // as for a Job whose name is too long for a label
		return field.ErrorList{field.Invalid(spec.Child("selector"), field.OmitValueType{}, err.Error())}
	case selector.Empty() || !selector.Matches(labels.Set(pod.Labels)):
		return field.ErrorList{
			field.Invalid(spec.Child("selector"), field.OmitValueType{}, "it must match the labels of the template"),
		}
	case w.replicas() < 0 || w.replicas() > maxReplicas && o.GetResourceVersion() == "":
		return field.ErrorList{field.Invalid(spec.Child("replicas"), w.replicas(),
			fmt.Sprintf("the simulator imitates from 0 to %d", maxReplicas))}
	case w.Kind == "Job" && cmp.Or(pod.Spec.RestartPolicy, corev1.RestartPolicyAlways) == corev1.RestartPolicyAlways:
		return field.ErrorList{
			field.Required(spec.Child("template", "spec", "restartPolicy"), `valid values: "OnFailure", "Never"`),
		}
	}
	return admitPodSpec(spec.Child("template", "spec"), pod)
}

func (w *workload) replicas() int { return int(ptr.Deref(w.Spec.Replicas, 1)) }

// revision is the same for templates that are.
func (w *workload) revision() string {
	encoded, _ := json.Marshal(w.Spec.Template) // it came from JSON
	return string(encoded)
}

func (w *workload) asOwner() metav1.OwnerReference {
	return *metav1.NewControllerRef(w, w.GroupVersionKind())
}

func (w *workload) podName(number int) string { return fmt.Sprint(w.Name, "-", number) }

func (w *workload) newPod(number int) *corev1.Pod {
	template := w.Spec.Template.DeepCopy()
	pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, Spec: template.Spec,
		ObjectMeta: metav1.ObjectMeta{
			Namespace: w.Namespace, Name: w.podName(number), Labels: template.Labels, Annotations: template.Annotations,
			Finalizers:      template.Finalizers,
			OwnerReferences: []metav1.OwnerReference{w.asOwner()},
		}}
	switch w.Kind {
	case "Job":
		pod.Labels = labels.Merge(pod.Labels, labels.Set{batchv1.JobNameLabel: w.Name, "job-name": w.Name})
	case "StatefulSet":
		pod.Labels = labels.Merge(pod.Labels,
			labels.Set{appsv1.StatefulSetPodNameLabel: pod.Name, appsv1.PodIndexLabel: fmt.Sprint(number)})
	}
	for _, claim := range w.Spec.VolumeClaimTemplates {
		pod.Spec.Volumes = append(slices.Clip(pod.Spec.Volumes),
			corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name + "-" + pod.Name},
			}})
	}
	return pod
}
