// Package objectcopy turns an object that was read into a manifest for a new one.
package objectcopy

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Detach makes the copy of an object that was read into a manifest for a new one. It takes out what ties the copy to
// its original, and what the server takes only for an object that exists. It leaves any other manifest as it is.
func Detach(fields map[string]any) {
	copied := unstructured.Unstructured{Object: fields}
	if copied.GetUID() == "" && copied.GetResourceVersion() == "" {
		return
	}
	for _, name := range []string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	} {
		unstructured.RemoveNestedField(fields, "metadata", name)
	}
	switch copied.GroupVersionKind() {
	case corev1.SchemeGroupVersion.WithKind("Pod"):
		unstructured.RemoveNestedField(fields, "spec", "ephemeralContainers")
	case batchv1.SchemeGroupVersion.WithKind("Job"):
		if isManual, _, _ := unstructured.NestedBool(fields, "spec", "manualSelector"); !isManual {
			removeGeneratedSelector(fields)
		}
	}
}

// removeGeneratedSelector takes out of a Job the selector and the labels that the server makes from its UID and name.
func removeGeneratedSelector(job map[string]any) {
	unstructured.RemoveNestedField(job, "spec", "selector")
	for _, label := range []string{batchv1.ControllerUidLabel, batchv1.JobNameLabel, "controller-uid", "job-name"} {
		unstructured.RemoveNestedField(job, "metadata", "labels", label)
		unstructured.RemoveNestedField(job, "spec", "template", "metadata", "labels", label)
	}
}
