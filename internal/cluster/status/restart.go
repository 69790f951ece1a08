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

// MayRestart reports whether the kubelet may start a container again that has terminated.
func MayRestart(pod *corev1.Pod, container Container) bool {
	spec := SpecOf(pod, container.Name)
	mayRestartAll := func(other corev1.Container) bool {
		return slices.ContainsFunc(other.RestartPolicyRules, func(rule corev1.ContainerRestartRule) bool {
			return rule.Action == corev1.ContainerRestartRuleActionRestartAllContainers
		})
	}
	ruleApplies := func(rule corev1.ContainerRestartRule) bool {
		return rule.ExitCodes != nil && (rule.ExitCodes.Operator == corev1.ContainerRestartRuleOnExitCodesOpIn) ==
			slices.ContainsFunc(rule.ExitCodes.Values, func(code int32) bool { return int(code) == container.ExitCode })
	}
	switch {
	case container.Kind == Ephemeral:
		return false
	case slices.ContainsFunc(spec.RestartPolicyRules, ruleApplies),
		slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), mayRestartAll):
		return true
	case container.ExitCode == 0:
		return container.Kind != Init && restartPolicyOf(pod, spec) == corev1.RestartPolicyAlways
	}
	return restartPolicyOf(pod, spec) != corev1.RestartPolicyNever
}
