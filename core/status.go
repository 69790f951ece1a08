package core

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

// A Status is what an operator wants to know about a pod.
type Status struct {
	// Object is the pod, and holds its name, namespace and UID.
	Object *Object
	// Status is kubectl's STATUS column, as the cluster's version words it.
	Status string
	Phase  corev1.PodPhase
	// Ready is whether the pod can serve: its Ready condition is true, and it is not terminating.
	Ready       bool
	Terminating bool
	// ReadyCount, ContainerCount and Restarts are kubectl's READY and RESTARTS columns.
	ReadyCount, ContainerCount, Restarts int
	Created                              time.Time
	Node, IP                             string
	Labels                               map[string]string
	// Problem is one sentence on why the pod is not ready or has failed, or else empty.
	Problem string
	// Containers are the app containers, then the init containers and sidecars, then the ephemeral.
	Containers []Container
}

// A Container is the state of one of a pod's containers.
type Container struct {
	Name, Image string
	// Kind is one of the Container constants, and State one of the State constants.
	Kind, State string
	Ready       bool
	// Reason says why it is waiting or has terminated.
	Reason string
	// ExitCode is -1 unless it has terminated with a code that the runtime knows. On Windows a code can be less.
	ExitCode int
	Restarts int
	// LastReason and LastExitCode tell how its previous run ended: "" and -1 if there was none.
	LastReason   string
	LastExitCode int

	ranBefore bool   // the status tells of a previous run
	message   string // the kubelet's explanation of Reason
	started   bool   // its startup probe, if any, has passed
}

func (c Container) hasFailed() bool { return c.State == StateTerminated && c.ExitCode != 0 }

// The kinds of container.
const (
	ContainerApp       = "app"
	ContainerInit      = "init"
	ContainerSidecar   = "sidecar"
	ContainerEphemeral = "ephemeral"
)

// The states of a container. One that the node has not reported on is waiting.
const (
	StateWaiting    = "waiting"
	StateRunning    = "running"
	StateTerminated = "terminated"
)

// Status returns the present status of a pod.
func (c *Client) Status(ctx context.Context, target Target) (*Status, error) {
	object, pod, err := c.findPod(ctx, target)
	if err != nil {
		return nil, err
	}
	minor, err := c.wording(ctx, target.Namespace)
	if err != nil {
		return nil, err
	}
	return statusOf(object, pod, minor), nil
}

// ListPods returns the status of the selected pods, sorted by namespace and name.
func (c *Client) ListPods(ctx context.Context, selection Selection) ([]*Status, error) {
	minor, err := c.wording(ctx, selection.Namespace)
	if err != nil {
		return nil, err
	}
	return c.listPods(ctx, selection, minor)
}

func (c *Client) listPods(ctx context.Context, selection Selection, minor uint) ([]*Status, error) {
	r, err := c.selecting(ctx, pods, selection)
	if err != nil {
		return nil, err
	}
	statuses, _, err := listAs(ctx, c, r, func(object *Object) (*Status, error) { return decodeStatus(object, minor) })
	if err == nil {
		statuses, err = keepOwned(ctx, c, newOwnerFilter(pods, selection), selection, statuses, func(s *Status) *Object { return s.Object })
	}
	if err != nil {
		return nil, err
	}
	c.warnIfName(ctx, selection, len(statuses))
	slices.SortFunc(statuses, func(a, b *Status) int { return compareNames(a.Object, b.Object) })
	return statuses, nil
}

func compareNames(a, b *Object) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// StatusOf computes a status from the JSON of a pod, in the wording of the newest Kubernetes.
func StatusOf(podJSON []byte) (*Status, error) {
	var header struct{ Kind string }
	if json.Unmarshal(podJSON, &header) == nil && header.Kind != "" && header.Kind != pods.kind {
		return nil, errorf(KindInvalid, "a %s is not a pod", header.Kind)
	}
	object, err := newObject(pods, slices.Clone(podJSON[max(0, slices.Index(podJSON, '{')):]))
	if err != nil {
		return nil, errorf(KindInvalid, "a pod needs to be an object with metadata")
	}
	return decodeStatus(object, latestWording)
}

// wording returns the cluster's minor version, on which a few words of STATUS depend.
// A cluster that will not tell is taken to be recent.
func (c *Client) wording(ctx context.Context, namespace string) (uint, error) {
	if err := c.permitScope(pods, c.scope(ctx, pods, namespace), false); err != nil { // a refusal comes before any request
		return 0, err
	}
	return c.minorVersion.get(ctx, func() (uint, error) {
		raw, err := c.send(ctx, c.rest.Get().AbsPath("/version"), false)
		if err != nil && !isKind(err, KindForbidden) && !isKind(err, KindNotFound) {
			return 0, err
		}
		var info struct{ GitVersion string }
		if json.Unmarshal(raw, &info) == nil {
			if parsed, err := version.ParseGeneric(info.GitVersion); err == nil {
				return parsed.Minor(), nil
			}
		}
		return latestWording, nil
	})
}

func decodeStatus(object *Object, minor uint) (*Status, error) {
	pod, err := decodePod(object)
	if err != nil {
		return nil, err
	}
	return statusOf(object, pod, minor), nil
}

func statusOf(object *Object, pod *corev1.Pod, minor uint) *Status {
	row := tableRow(pod, minor)
	return &Status{
		Object:         object,
		Status:         row.status,
		Phase:          pod.Status.Phase,
		Ready:          canServe(pod),
		Terminating:    pod.DeletionTimestamp != nil,
		ReadyCount:     row.ready,
		ContainerCount: row.total,
		Restarts:       row.restarts,
		Created:        pod.CreationTimestamp.Time,
		Node:           pod.Spec.NodeName,
		IP:             pod.Status.PodIP,
		Labels:         pod.Labels,
		Problem:        problemOf(pod),
		Containers:     containersOf(pod),
	}
}

func canServe(pod *corev1.Pod) bool {
	return holds(pod, corev1.PodReady) && pod.DeletionTimestamp == nil && !finished(pod)
}

// condition returns the pod's condition of that type, or the zero value.
func condition(pod *corev1.Pod, conditionType corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return corev1.PodCondition{}
}

func holds(pod *corev1.Pod, conditionType corev1.PodConditionType) bool {
	return condition(pod, conditionType).Status == corev1.ConditionTrue
}

func isSidecar(init corev1.Container) bool {
	return init.RestartPolicy != nil && *init.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

func containersOf(pod *corev1.Pod) []Container {
	var all []Container
	for _, spec := range pod.Spec.Containers {
		all = append(all, containerOf(spec.Name, spec.Image, ContainerApp, pod.Status.ContainerStatuses))
	}
	for _, spec := range pod.Spec.InitContainers {
		kind := ContainerInit
		if isSidecar(spec) {
			kind = ContainerSidecar
		}
		all = append(all, containerOf(spec.Name, spec.Image, kind, pod.Status.InitContainerStatuses))
	}
	for _, spec := range pod.Spec.EphemeralContainers {
		all = append(all, containerOf(spec.Name, spec.Image, ContainerEphemeral, pod.Status.EphemeralContainerStatuses))
	}
	return all
}

func containerOf(name, image, kind string, statuses []corev1.ContainerStatus) Container {
	c := Container{Name: name, Image: image, Kind: kind, State: StateWaiting, ExitCode: -1, LastExitCode: -1}
	i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == name })
	if i < 0 {
		return c
	}
	status := statuses[i]
	c.Ready, c.Restarts, c.started = status.Ready, int(status.RestartCount), status.Started == nil || *status.Started
	switch state := status.State; {
	case state.Terminated != nil:
		c.State, c.ExitCode = StateTerminated, int(state.Terminated.ExitCode)
		c.Reason, c.message = state.Terminated.Reason, state.Terminated.Message
	case state.Running != nil:
		c.State = StateRunning
	case state.Waiting != nil:
		c.Reason, c.message = state.Waiting.Reason, state.Waiting.Message
	}
	if last := status.LastTerminationState.Terminated; last != nil {
		c.LastReason, c.LastExitCode, c.ranBefore = last.Reason, int(last.ExitCode), true
	}
	return c
}
