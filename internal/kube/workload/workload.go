// Package workload reads what Deployments, Jobs, Services and their like have in common.
package workload

import (
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PodSelector returns the label selector in the JSON of a workload or a Service.
// One that is absent or empty is an error, not a selector of everything.
func PodSelector(workloadJSON []byte) (string, error) {
	var workload struct {
		Kind     string
		Metadata struct{ Name string }
		Spec     struct{ Selector json.RawMessage }
	}
	var selector metav1.LabelSelector
	if json.Unmarshal(workloadJSON, &workload) == nil && json.Unmarshal(workload.Spec.Selector, &selector) == nil &&
		selector.Size() == 0 {
		_ = json.Unmarshal(workload.Spec.Selector, &selector.MatchLabels) // a Service's is a plain map
	}
	parsed, err := metav1.LabelSelectorAsSelector(&selector)
	if err != nil {
		return "", fmt.Errorf("the selector of %s %q: %w", workload.Kind, workload.Metadata.Name, err)
	}
	if parsed.Empty() {
		return "", fmt.Errorf("%s %q has no selector, so it names no pods", workload.Kind, workload.Metadata.Name)
	}
	return parsed.String(), nil
}
