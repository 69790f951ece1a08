package lookup

import (
	"cmp"
	"errors"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/spell"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/kube/status"
)

// A ContainerInstance is one run of one container. A restart makes another, and so does a new pod of the same name.
type ContainerInstance struct {
	Namespace, Pod, Name string
	PodUID               types.UID
	Restarts             int
	// MaybeVirtualNode is the pod's node, if the pod tolerates the taint that keeps others off virtual nodes.
	MaybeVirtualNode string
	// OnWindows is whether the pod says that it runs on Windows.
	OnWindows bool

	unreported error // why it does not run, according to a status that may be behind
}

// InstanceOf returns the present instance of one of a pod's containers.
func InstanceOf(pod *corev1.Pod, container status.Summary) ContainerInstance {
	instance := ContainerInstance{
		Namespace: pod.Namespace, Pod: pod.Name, Name: container.Name, PodUID: pod.UID, Restarts: container.Restarts,
		OnWindows: pod.Spec.OS != nil && pod.Spec.OS.Name == corev1.Windows ||
			pod.Spec.NodeSelector[corev1.LabelOSStable] == string(corev1.Windows),
	}
	if slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return IsVirtualNodeTaint(t.Key) }) {
		instance.MaybeVirtualNode = pod.Spec.NodeName
	}
	return instance
}

// IsVirtualNodeTaint reports whether key is that of virtual-kubelet's taint, or of Liqo's.
func IsVirtualNodeTaint(key string) bool {
	return key == "virtual-kubelet.io/provider" || key == "virtual-node.liqo.io/not-allowed"
}

// String returns POD/CONTAINER.
func (c ContainerInstance) String() string { return path.Join(c.Pod, c.Name) }

// PodLocation returns where the container's pod is.
func (c ContainerInstance) PodLocation() api.Location {
	return api.Location{Resource: kinds.Pods, Namespace: c.Namespace, Name: c.Pod, UID: c.PodUID}
}

// AsTarget returns the container as the gate takes it.
func (c ContainerInstance) AsTarget() effect.Target {
	target := c.PodLocation().Target()
	target.Container = c.Name
	return target
}

// StreamRequest returns the request that connects streams to the container, through exec or attach.
func (c ContainerInstance) StreamRequest(subresource string, streams wire.Streams) api.Request {
	r := c.PodLocation().Request()
	r.Subresource, r.Query = subresource, url.Values{"stdout": {"true"}}
	if c.Name != "" { // or the server picks a pod's only container
		r.Query.Set("container", c.Name)
	}
	if streams.Stdin != nil {
		r.Query.Set("stdin", "true")
	}
	if streams.Terminal != nil {
		r.Query.Set("tty", "true")
	} else {
		r.Query.Set("stderr", "true")
	}
	return r
}

// Target returns the container's pod as a target.
func (c ContainerInstance) Target() Target {
	return Target{Namespace: c.Namespace, Name: c.Pod, UID: c.PodUID}
}

const defaultContainerAnnotation = "kubectl.kubernetes.io/default-container"

// Container returns the container of that name, or for "" the one that kubectl would pick.
func Container(pod *corev1.Pod, name string) (status.Container, error) {
	wanted := cmp.Or(name, pod.Annotations[defaultContainerAnnotation])
	var names []string
	for _, container := range status.Containers(pod) {
		if container.Name == wanted {
			return container, nil
		}
		names = append(names, container.Name)
	}
	if name == "" && len(pod.Spec.Containers) > 0 {
		return Container(pod, pod.Spec.Containers[0].Name)
	}
	failure := fault.New(fault.NotFound, "pod %s has no container %q%s", pod.Name, name, spell.Suggest(name, names))
	return status.Container{}, failure.WithHint("its containers are: %s", strings.Join(names, ", "))
}

// RunningContainer is Container for a caller that needs it to be running. Where the pod's status may be behind, it
// leaves the verdict to the node: see [ContainerInstance.NotStarted].
func RunningContainer(pod *corev1.Pod, name string) (ContainerInstance, error) {
	container, err := Container(pod, name)
	if err != nil {
		return ContainerInstance{}, err
	}
	instance := InstanceOf(pod, container.Summary)
	err = RequireRunning(pod, container)
	if errors.Is(err, ErrNotRunning) && status.MayRunUnreported(pod, container) {
		instance.unreported = err
		return instance, nil
	}
	return instance, err
}

// NotStarted returns the error with the pod's problem, if the node's answer to an attempt to enter the container
// confirms a status which says that it does not run yet. Otherwise it returns nil.
func (c ContainerInstance) NotStarted(answer string) error {
	if notOnTheNode.MatchString(answer) {
		return c.unreported
	}
	return nil
}

// notOnTheNode matches the kubelet's words for a container that it has not started.
var notOnTheNode = regexp.MustCompile(`container not found|pod does not exist`)

// ErrNotRunning marks the error for a container that may run later.
var ErrNotRunning = errors.New("is not running")

// RequireRunning explains why a container is not running, if it is not. The error is [fault.Unavailable]
// if the container may run later, and otherwise [fault.Failed].
func RequireRunning(pod *corev1.Pod, container status.Container) error {
	switch {
	case status.HasFinished(pod):
		return fault.New(fault.Failed, "pod %s has finished (%s), so nothing can run in it", pod.Name, pod.Status.Phase)
	case container.State == status.Running:
		return nil
	case container.State == status.Terminated && !status.MayRestart(pod, container):
		return fault.New(fault.Failed, "container %s of pod %s has ended (%s), and will not start again",
			container.Name, pod.Name, container.Reason)
	}
	why := cmp.Or(container.Reason, string(pod.Status.Phase))
	return fault.New(fault.Unavailable, "container %s of pod %s %w (%s)", container.Name, pod.Name, ErrNotRunning, why).
		WithHint("%s", status.Problem(pod))
}
