package status

import (
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ClaimProtection is the finalizer that keeps a claim for as long as a pod uses it.
const ClaimProtection = "kubernetes.io/pvc-protection"

// awaitedBy says when Kubernetes removes those of its own finalizers that wait for other objects.
var awaitedBy = map[string]string{
	metav1.FinalizerDeleteDependents:              "its dependents are gone",
	ClaimProtection:                               "no pod uses it",
	"kubernetes.io/pv-protection":                 "no claim is bound to it",
	"customresourcecleanup.apiextensions.k8s.io":  "all objects of its kind are gone",
	"service.kubernetes.io/load-balancer-cleanup": "its load balancer is gone",
}

// DescribeFinalizers ends a sentence about an object that is being deleted with the finalizers that hold it, if any.
func DescribeFinalizers(finalizers []string) string {
	if len(finalizers) == 0 {
		return ""
	}
	described := make([]string, len(finalizers))
	for i, finalizer := range finalizers {
		described[i] = finalizer
		if awaited := awaitedBy[finalizer]; awaited != "" {
			described[i] += " (when " + awaited + ")"
		}
	}
	return ", and stays until these finalizers are removed: " + strings.Join(described, ", ")
}

// whyTerminating says what holds a pod that is being deleted. How its containers have ended does not.
func whyTerminating(pod *corev1.Pod) string {
	if HasFinished(pod) {
		return "the pod is being deleted, and has stopped" + DescribeFinalizers(pod.Finalizers)
	}
	problem := "the pod is being deleted, with a grace period until " + pod.DeletionTimestamp.UTC().Format(time.RFC3339)
	if disruption := condition(pod, corev1.DisruptionTarget); disruption.Status == corev1.ConditionTrue {
		problem += " (" + disruption.Reason + ")"
	}
	problem += DescribeFinalizers(pod.Finalizers)
	if pod.Spec.NodeName != "" {
		problem += "; node " + pod.Spec.NodeName + " has not reported that it has stopped"
	}
	return problem
}
