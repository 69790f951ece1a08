package sim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// evict deletes a pod if its disruption budget allows that. The caller holds the lock.
func (c *Cluster) evict(r call, current object, body []byte) (any, error) {
	var eviction policyv1.Eviction
	if err := json.Unmarshal(body, &eviction); err != nil {
		return nil, err
	}
	if pod := c.pod(r.key()); pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
		if err := c.checkBudget(pod); err != nil {
			return nil, err
		}
	}
	_, err := c.deleteWith(r, current, *cmp.Or(eviction.DeleteOptions, &metav1.DeleteOptions{}))
	return metav1.Status{Status: metav1.StatusSuccess}, err
}

// checkBudget expects as many pods as match the budget, where a controller would ask their owners.
func (c *Cluster) checkBudget(pod *corev1.Pod) error {
	var covering []*policyv1.PodDisruptionBudget
	var covered labels.Selector
	for _, k := range c.keysOf(budgetResource) {
		budget := as[policyv1.PodDisruptionBudget](c.objects[k])
		if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err == nil &&
			k.namespace == pod.Namespace && selector.Matches(labels.Set(pod.Labels)) {
			covering, covered = append(covering, budget), selector
		}
	}
	if len(covering) == 0 {
		return nil
	} else if len(covering) > 1 {
		return apierrors.NewInternalError(errors.New("this pod has more than one PodDisruptionBudget, which the " +
			"eviction subresource does not support"))
	}
	budget, healthy := covering[0], 0
	peers := keysWhere(c.objects, func(k key, o object) bool {
		return k.resource == podResource && k.namespace == pod.Namespace && covered.Matches(labels.Set(o.GetLabels()))
	})
	for _, peer := range peers {
		if isHealthy(c.pod(peer)) {
			healthy++
		}
	}
	needed, err := intstr.GetScaledValueFromIntOrPercent(cmp.Or(budget.Spec.MinAvailable, budget.Spec.MaxUnavailable,
		&intstr.IntOrString{}), len(peers), true)
	if budget.Spec.MaxUnavailable != nil {
		needed = len(peers) - needed
	}
	alwaysAllowed := ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow
	if err != nil || healthy > needed || !isHealthy(pod) && (healthy == needed || alwaysAllowed) {
		return err
	}
	refusal := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0)
	refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{
		Type: policyv1.DisruptionBudgetCause,
		Message: fmt.Sprintf("The disruption budget %s needs %d healthy pods and has %d currently",
			budget.Name, needed, healthy),
	}}
	return refusal
}

func isHealthy(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && hasCondition(pod, corev1.PodReady)
}
