package sim

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// judgeFailure returns the action of the first rule about exit codes that a failed pod matches, and the words with
// which the real controller says so. With no such rule the failure counts.
func judgeFailure(policy *batchv1.PodFailurePolicy, pod *corev1.Pod) (batchv1.PodFailurePolicyAction, string) {
	if policy == nil {
		return batchv1.PodFailurePolicyActionCount, ""
	}
	for i, rule := range policy.Rules {
		for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
			if matchesExitCodes(rule.OnExitCodes, status) {
				return rule.Action, fmt.Sprintf("Container %s for pod %s/%s failed with exit code %d matching %s rule at index %d",
					status.Name, pod.Namespace, pod.Name, status.State.Terminated.ExitCode, rule.Action, i)
			}
		}
	}
	return batchv1.PodFailurePolicyActionCount, ""
}

func matchesExitCodes(codes *batchv1.PodFailurePolicyOnExitCodesRequirement, status corev1.ContainerStatus) bool {
	ended := status.State.Terminated
	if codes == nil || ended == nil || ended.ExitCode == 0 ||
		codes.ContainerName != nil && *codes.ContainerName != status.Name {
		return false
	}
	return slices.Contains(codes.Values, ended.ExitCode) == (codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn)
}
