package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/spell"
	"github.com/kstar-run/kstar/internal/workload"
)

// A Target names one pod.
type Target struct {
	// Namespace is the pod's. Empty means the client's.
	Namespace string
	// Name is "web-0", "pod/web-0", or a workload or service as kubectl spells it, such as
	// "deploy/web". That means its best pod: ready before running, and terminating last.
	Name string
	// UID, if set, keeps a write from reaching a later pod of the same name.
	// Reads and commands go by the name alone, with a warning if that is now another pod's.
	UID types.UID
}

// findPod returns the present state of the pod that target names.
func (c *Client) findPod(ctx context.Context, target Target) (*Object, *corev1.Pod, error) {
	namespace := c.scope(ctx, pods, target.Namespace)
	if namespace == "" {
		return nil, nil, errorf(KindInvalid, "%q needs one namespace, not %q", target.Name, AllNamespaces).
			withHint("name its namespace, or pass a pod that a list returned")
	}
	kind, name := splitTarget(target.Name)
	if name == "" {
		return nil, nil, errorf(KindInvalid, "the target %q has no name", target.Name)
	}
	if strings.Contains(name, "=") {
		return nil, nil, errorf(KindInvalid, "the target %q is a selector, not a name", target.Name).withHint("pick a pod from pod.list(selector)")
	}
	res, known := findResource(append([]resource{pods}, workloads...), kind)
	if !known {
		return nil, nil, errorf(KindInvalid, "the target %q is not a pod or a workload", target.Name).
			withHint("write NAME, or one of pod/, deploy/, sts/, ds/, rs/, rc/, job/ and svc/ before the name")
	}
	object, err := c.get(ctx, res, namespace, name)
	if err != nil {
		return nil, nil, err
	}
	if res.kind != pods.kind {
		return c.bestPod(ctx, object)
	}
	pod, err := decodePod(object)
	return object, pod, err
}

// findPodByName is findPod for a call that goes on with a pod that has replaced the target's.
func (c *Client) findPodByName(ctx context.Context, target Target) (*corev1.Pod, error) {
	_, pod, err := c.findPod(ctx, target)
	if err == nil && !anyOr(string(target.UID), string(pod.UID)) {
		c.options.Logger.WarnContext(ctx, fmt.Sprintf("pod %s has been replaced since it was looked up; this call goes to the new pod of that name", pod.Name))
	}
	return pod, err
}

// findPodByUID is findPod, but a pod that has replaced the target's comes with an error.
func (c *Client) findPodByUID(ctx context.Context, target Target) (*corev1.Pod, error) {
	_, pod, err := c.findPod(ctx, target)
	switch {
	case err != nil:
		return nil, err
	case target.UID != "" && pod.UID != target.UID:
		return pod, replaced(pod)
	}
	return pod, nil
}

func splitTarget(target string) (kind, name string) {
	if kind, name, qualified := strings.Cut(target, "/"); qualified {
		return kind, name
	}
	return pods.Resource, target
}

func decodePod(object *Object) (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	if err := decodeQuickly(object.raw, pod); err != nil {
		return pod, errorf(KindInvalid, "pod %s does not decode: %w", object.Name, err)
	}
	return pod, nil
}

var errNoPods = errors.New("has no pods")

func (c *Client) bestPod(ctx context.Context, workload *Object) (*Object, *corev1.Pod, error) {
	selector, err := podSelector(workload)
	if err != nil {
		return nil, nil, err
	}
	candidates, err := c.listPods(ctx, Selection{Namespace: workload.Namespace, Labels: selector, Owner: workload}, latestWording)
	if err != nil {
		return nil, nil, err
	}
	if len(candidates) == 0 {
		return nil, nil, errorf(KindUnavailable, "%s %q %w: none of its own matches %s",
			strings.ToLower(workload.Kind), workload.Name, errNoPods, selector)
	}
	rank := func(s *Status) int {
		return slices.Index([]bool{s.Ready, !s.Terminating && s.Phase == corev1.PodRunning, !s.Terminating, true}, true)
	}
	best := slices.MinFunc(candidates, func(a, b *Status) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), b.Created.Compare(a.Created))
	})
	pod, err := decodePod(best.Object)
	return best.Object, pod, err
}

func podSelector(owner *Object) (string, error) {
	selector, err := workload.PodSelector(owner.raw)
	if err != nil {
		return "", errorf(KindInvalid, "%w", err)
	}
	return selector, nil
}

const defaultContainerAnnotation = "kubectl.kubernetes.io/default-container"

// pickContainer returns the container of that name, or for "" the one that kubectl would pick.
func pickContainer(pod *corev1.Pod, name string) (Container, error) {
	all := containersOf(pod)
	wanted := cmp.Or(name, pod.Annotations[defaultContainerAnnotation])
	var names []string
	for _, container := range all {
		if container.Name == wanted {
			return container, nil
		}
		names = append(names, container.Name)
	}
	if name == "" && len(pod.Spec.Containers) > 0 {
		return pickContainer(pod, pod.Spec.Containers[0].Name)
	}
	return Container{}, errorf(KindNotFound, "pod %s has no container %q%s", pod.Name, name, spell.Suggest(name, names)).
		withHint("its containers are: %s", strings.Join(names, ", "))
}

func runningContainer(pod *corev1.Pod, name string) (Container, error) {
	container, err := pickContainer(pod, name)
	if err != nil {
		return container, err
	}
	return container, requireRunning(pod, container)
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// requireRunning explains why a container is not running, if it is not.
func requireRunning(pod *corev1.Pod, container Container) error {
	switch {
	case finished(pod):
		return errorf(KindFailed, "pod %s has finished (%s), so nothing can run in it", pod.Name, pod.Status.Phase)
	case container.State == StateRunning:
		return nil
	case container.State == StateTerminated && !mayRestart(pod, container):
		return errorf(KindFailed, "container %s of pod %s has ended (%s), and will not start again",
			container.Name, pod.Name, container.Reason)
	}
	why := cmp.Or(container.Reason, string(pod.Status.Phase))
	failure := errorf(KindUnavailable, "container %s of pod %s is not running (%s)", container.Name, pod.Name, why)
	return failure.withHint("%s", problemOf(pod))
}

// restartPolicyOf returns a container's own policy, or else its pod's.
func restartPolicyOf(pod *corev1.Pod, spec corev1.Container) corev1.RestartPolicy {
	if spec.RestartPolicy != nil {
		return corev1.RestartPolicy(*spec.RestartPolicy)
	}
	return pod.Spec.RestartPolicy
}

// mayRestart judges a container that has terminated.
func mayRestart(pod *corev1.Pod, container Container) bool {
	spec := specOf(pod, container.Name)
	hasRuleForAll := func(other corev1.Container) bool {
		return slices.ContainsFunc(other.RestartPolicyRules, func(rule corev1.ContainerRestartRule) bool {
			return rule.Action == corev1.ContainerRestartRuleActionRestartAllContainers
		})
	}
	ruleApplies := func(rule corev1.ContainerRestartRule) bool {
		return rule.ExitCodes != nil && (rule.ExitCodes.Operator == corev1.ContainerRestartRuleOnExitCodesOpIn) ==
			slices.ContainsFunc(rule.ExitCodes.Values, func(code int32) bool { return int(code) == container.ExitCode })
	}
	switch {
	case container.Kind == ContainerEphemeral:
		return false
	case slices.ContainsFunc(spec.RestartPolicyRules, ruleApplies), slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), hasRuleForAll):
		return true
	case container.ExitCode == 0:
		return container.Kind != ContainerInit && restartPolicyOf(pod, spec) == corev1.RestartPolicyAlways
	}
	return restartPolicyOf(pod, spec) != corev1.RestartPolicyNever
}
