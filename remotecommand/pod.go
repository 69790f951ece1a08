package remotecommand

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/kube/status"
)

const (
	// podMemory is how long a pod that does not tolerate virtual nodes is remembered. Another that takes its name
	// meanwhile nearly always has the same tolerations.
	podMemory = time.Minute
	// maxPodLookup is how long a command waits for its pod to be read, apart from the time of a login.
	maxPodLookup = 10 * time.Second
)

// A podKey has whom a config impersonates, as one user may be allowed to read a pod and another not.
type podKey struct{ impersonated, namespace, name string }

// A knownPod is what a pod says of its node.
type knownPod struct {
	read             time.Time
	isHidden         bool // the server does not show it
	maybeVirtualNode string
	onWindows        bool
}

// podOf says whether a container may be on a virtual node, which no exec request can show.
// An error is one that may pass.
func (s *server) podOf(
	ctx context.Context, client *api.Client, as rest.ImpersonationConfig, in lookup.ContainerInstance,
) (knownPod, error) {
	key := podKey{impersonated: string(api.Encode(as)), namespace: in.Namespace, name: in.Pod}
	remembered, _ := s.pods.Get(key)
	if pod, known := remembered.(knownPod); known && time.Since(pod.read) < podMemory {
		return pod, nil
	}
	in, err := readPod(ctx, client, in)
	pod := knownPod{
		read: time.Now(), isHidden: err != nil, maybeVirtualNode: in.MaybeVirtualNode, onWindows: in.OnWindows,
	}
	switch {
	case err == nil && pod.maybeVirtualNode == "", fault.Is(err, fault.Forbidden):
		s.pods.Add(key, pod)
	case err != nil && !fault.Is(err, fault.NotFound, fault.Invalid): // as a proxy that passes only execs may answer
		return knownPod{}, err
	}
	return pod, nil
}

func readPod(ctx context.Context, client *api.Client, in lookup.ContainerInstance) (lookup.ContainerInstance, error) {
	client.ExpectDial()
	raw, err := client.Do(ctx, in.PodLocation().Request())
	var pod corev1.Pod
	switch {
	case err != nil:
		return in, err
	case json.Unmarshal(raw, &pod) != nil || pod.Name != in.Pod:
		return in, api.Garbled(kinds.Pods)
	case pod.Spec.NodeName == "":
		return in, fault.New(fault.Conflict, "pod %s has had no node until now", in.Pod)
	}
	return lookup.InstanceOf(&pod, status.Summary{}), nil
}
