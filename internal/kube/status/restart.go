package status

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// restartPolicyOf returns a container's own policy, or else its pod's.
func restartPolicyOf(pod *corev1.Pod, spec corev1.Container) corev1.RestartPolicy {
	if spec.RestartPolicy != nil {
		return corev1.RestartPolicy(*spec.RestartPolicy)
	}
	return pod.Spec.RestartPolicy
}

// AlwaysRestarts reports whether one of a pod's app containers does, which keeps the pod from finishing.
func AlwaysRestarts(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(spec corev1.Container) bool {
		return restartPolicyOf(pod, spec) == corev1.RestartPolicyAlways
	})
}

// HasEndedForGood reports whether a container has terminated, and the kubelet will not start it again.
func HasEndedForGood(pod *corev1.Pod, container Container) bool {
	return container.State == Terminated && !isRestartDue(pod, container)
}

// MayRestart reports whether the kubelet may start a container again that has terminated. It is more cautious than
// [HasEndedForGood]: the container's own rule to restart all counts whatever its exit code.
func MayRestart(pod *corev1.Pod, container Container) bool {
	return isRestartDue(pod, container) || mayRestartAll(SpecOf(pod, container.Name))
}

// isRestartDue goes by a terminated container's policy and rules, and by the rules with which others restart all.
func isRestartDue(pod *corev1.Pod, container Container) bool {
	spec := SpecOf(pod, container.Name)
	mayRestartIt := func(other corev1.Container) bool { return other.Name != spec.Name && mayRestartAll(other) }
	ruleApplies := func(rule corev1.ContainerRestartRule) bool {
		return rule.ExitCodes != nil && (rule.ExitCodes.Operator == corev1.ContainerRestartRuleOnExitCodesOpIn) ==
			slices.ContainsFunc(rule.ExitCodes.Values, func(code int32) bool { return int(code) == container.ExitCode })
	}
	switch {
	case container.Kind == Ephemeral:
		return false
	case slices.ContainsFunc(spec.RestartPolicyRules, ruleApplies),
		slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), mayRestartIt):
		return true
	case container.ExitCode == 0:
		return container.Kind != Init && restartPolicyOf(pod, spec) == corev1.RestartPolicyAlways
	}
	return restartPolicyOf(pod, spec) != corev1.RestartPolicyNever
}

func mayRestartAll(spec corev1.Container) bool {
	return slices.ContainsFunc(spec.RestartPolicyRules, func(rule corev1.ContainerRestartRule) bool {
		return rule.Action == corev1.ContainerRestartRuleActionRestartAllContainers
	})
}
