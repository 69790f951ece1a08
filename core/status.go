package core

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/read"
	"github.com/kstar-run/kstar/internal/cluster/watch"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/kube/status"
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
	// Problem is one sentence on why the pod is not ready or has failed, or else empty. In the result of
	// [Client.Status] and [Client.ListPods] it has the cause that only events or claims hold, if they may be read.
	Problem string
	// Containers are the app containers, then the init containers and sidecars, then the ephemeral.
	Containers []Container

	unexplained *corev1.Pod // set if only other objects can give the cause of its problem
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
}

// The kinds of container.
const (
	ContainerApp       = status.App
	ContainerInit      = status.Init
	ContainerSidecar   = status.Sidecar
	ContainerEphemeral = status.Ephemeral
)

// The states of a container. One that the node has not reported on is waiting.
const (
	StateWaiting    = status.Waiting
	StateRunning    = status.Running
	StateTerminated = status.Terminated
)

// Status returns the present status of a pod.
func (c *Client) Status(ctx context.Context, target Target) (*Status, error) {
	object, pod, err := lookup.Find(ctx, c.api, lookup.Target(target))
	if err != nil {
		return nil, public(err)
	}
	version, err := c.version(ctx, target.Namespace)
	if err != nil {
		return nil, public(err)
	}
	s := version.statusOf(object, pod)
	c.addCauses(ctx, s)
	return s, nil
}

// addCauses completes the problems that need events or claims.
func (c *Client) addCauses(ctx context.Context, all ...*Status) {
	var unexplained []*Status
	var pods []*corev1.Pod
	for _, s := range all {
		if s.unexplained != nil {
			unexplained, pods = append(unexplained, s), append(pods, s.unexplained)
		}
	}
	for i, problem := range read.Problems(ctx, c.api, pods) {
		unexplained[i].Problem = problem
	}
}

// ListPods returns the status of the selected pods, sorted by namespace and name.
func (c *Client) ListPods(ctx context.Context, selection Selection) ([]*Status, error) {
	var version minorVersion
	var versionErr error
	var asking sync.WaitGroup
	defer asking.Wait()
	// The version is asked for beside the list, which saves a round trip.
	asking.Go(func() { version, versionErr = c.version(ctx, selection.Namespace) })
	pods, err := api.SelectPods(ctx, c.api, selection.internal(), func(o *api.Object, pod *corev1.Pod) (*Status, error) {
		asking.Wait()
		return version.statusOf(o, pod), versionErr
	})
	if err != nil {
		return nil, public(err)
	}
	c.addCauses(ctx, pods...)
	return pods, nil
}

// StatusOf computes a status from the JSON of a pod, in the wording of the newest Kubernetes.
func StatusOf(podJSON []byte) (*Status, error) {
	var header struct{ Kind string }
	if json.Unmarshal(podJSON, &header) == nil && header.Kind != "" && header.Kind != kinds.Pods.Kind {
		return nil, public(fault.New(KindInvalid, "a %s is not a pod", header.Kind))
	}
	object, err := api.NewObject(kinds.Pods, slices.Clone(podJSON[max(0, slices.Index(podJSON, '{')):]))
	if err != nil {
		return nil, public(fault.New(KindInvalid, "a pod needs to be an object with metadata"))
	}
	pod, err := object.Pod()
	if err != nil {
		return nil, public(err)
	}
	return minorVersion(status.LatestVersion).statusOf(object, pod), nil
}

// A minorVersion is a cluster's, on which a few words of STATUS depend.
type minorVersion uint

func (c *Client) version(ctx context.Context, namespace string) (minorVersion, error) {
	minor, err := c.api.MinorVersion(ctx, namespace)
	return minorVersion(minor), err
}

// statusIn returns the status of an event's pod, or nil if it has none.
func (v minorVersion) statusIn(event watch.Event) *Status {
	if event.Pod == nil {
		return nil
	}
	return v.statusOf(event.Object, event.Pod)
}

func (v minorVersion) statusOf(object *api.Object, pod *corev1.Pod) *Status {
	row := status.RowOf(pod, uint(v))
	problem, needs := status.Diagnose(pod, status.Evidence{})
	var unexplained *corev1.Pod
	if needs != (status.Needs{}) {
		unexplained = pod
	}
	return &Status{
		Object: newObject(object), Status: row.Status, Phase: pod.Status.Phase,
		Ready: status.IsReady(pod), Terminating: pod.DeletionTimestamp != nil,
		ReadyCount: row.Ready, ContainerCount: row.Total, Restarts: row.Restarts,
		Created: pod.CreationTimestamp.Time, Node: pod.Spec.NodeName, IP: pod.Status.PodIP, Labels: pod.Labels,
		Problem: problem, unexplained: unexplained, Containers: convertAll(status.Containers(pod), newContainer),
	}
}

func newContainer(c status.Container) Container { return Container(c.Summary) }
