package core

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/kstar-run/kstar/internal/remote"
)

// DebugOptions describe an ephemeral container. Its command, arguments and environment arrive
// literally: the kubelet's expansion of $(NAME) and $$ does not touch them.
type DebugOptions struct {
	// Command replaces the image's entrypoint. Args alone keeps it.
	Command, Args []string
	// Image defaults to the client's.
	Image string
	// Container is the one whose processes it sees. It defaults to the one that kubectl would pick,
	// or, with a warning, to none if that one is not running.
	Container string
	// Name defaults to a new one.
	Name string
	// Mounts are of volumes that the pod has.
	Mounts []corev1.VolumeMount
	// InheritMounts adds the mounts of Container, less those with a subPath, which the API forbids.
	InheritMounts bool
	Env           map[string]string
	// User is the uid to run as.
	User *int64
	// AsTarget runs it with the uid and gid in Container's security context.
	AsTarget bool
	// Profile is one of kubectl's: baseline, general, restricted, netadmin or sysadmin.
	// Empty means baseline, which adds no rights.
	Profile string
	// Spec is merged over all of the above.
	Spec corev1.EphemeralContainer
	// Detach makes Debug return once the container runs, and gives it a terminal to attach to.
	Detach bool
	// Echo, if set, gets a copy of the log as it arrives.
	Echo io.Writer
}

// Debug adds an ephemeral container to a pod and waits for it to end. [Result.Stdout] is its log,
// which holds both streams, and errors are as for [Client.Exec].
//
// What can be checked is checked before anything is written. Kubernetes cannot remove or stop an
// ephemeral container, so the Result is not nil, and names it, whenever one may have been added.
func (c *Client) Debug(ctx context.Context, target Target, options DebugOptions) (*Result, error) {
	if err := c.permitAction(ctx, "debug", false); err != nil {
		return nil, err
	}
	_, pod, err := c.findPod(ctx, target)
	if err != nil {
		return nil, err
	}
	return c.debug(ctx, pod, target.UID, options, newDebugName())
}

func newDebugName() string { return "kstar-debug-" + rand.String(8) }

// debug is Debug for a pod that must have uid, unless that is empty. The name serves if the options give none.
func (c *Client) debug(ctx context.Context, pod *corev1.Pod, uid types.UID, options DebugOptions, name string) (*Result, error) {
	if uid != "" && pod.UID != uid {
		return nil, replaced(pod)
	}
	container, err := c.debugContainer(ctx, pod, options)
	if err != nil {
		return nil, err
	}
	generated := container.Name == ""
	if generated {
		container.Name = name
	}
	if err := admitsDebugContainer(pod, container.Name); err != nil {
		return nil, err
	}

	d := podDeed("debug", place{pod.Namespace, pod.Name, container.Name}, pod.UID)
	if d.command = slices.Concat(options.Command, options.Spec.Command, options.Args, options.Spec.Args); remote.IsSession(d.command) {
		d.action, d.command = "debug_session", nil
	}
	return c.performCommand(ctx, d, func(ctx context.Context) (*Result, error) {
		return c.runDebugContainer(ctx, pod, container, generated, options)
	})
}

func (c *Client) runDebugContainer(ctx context.Context, pod *corev1.Pod, container *corev1.EphemeralContainer, generated bool, options DebugOptions) (*Result, error) {
	run := &debugRun{client: c, pod: pod, name: container.Name, detach: options.Detach}
	run.log.out = sink{budget: &budget{limit: DefaultMaxOutput}, echo: options.Echo}
	defer run.close()
	if err := run.prepare(ctx); err != nil {
		return nil, err
	}
	started := time.Now()
	result := place{pod.Namespace, pod.Name, container.Name}.newResult()
	err := c.addDebugContainer(ctx, pod, container, generated)
	if err == nil {
		result.ExitCode, err = run.await(ctx)
	} else if !isKind(err, KindLost) && !errors.Is(err, errAltered) {
		return nil, err
	}
	result.Stdout, result.Duration = run.log.out.held.String(), time.Since(started)
	if err != nil || options.Detach && result.ExitCode == unknownCode {
		return result, err
	}
	return result, c.exitError(ctx, result, run.String(), result.Stdout)
}

func replaced(pod *corev1.Pod) error {
	return errorf(KindNotFound, "pod %s is gone, and another has taken its name", pod.Name)
}

// admitsDebugContainer refuses what the API would accept and then never start, or silently ignore.
func admitsDebugContainer(pod *corev1.Pod, name string) error {
	switch {
	case finished(pod):
		return errorf(KindFailed, "pod %s has finished (%s), and would never start a debug container", pod.Name, pod.Status.Phase)
	case pod.DeletionTimestamp != nil:
		return errorf(KindFailed, "pod %s is terminating, and would never start a debug container", pod.Name)
	case pod.Annotations[corev1.MirrorPodAnnotationKey] != "":
		return errorf(KindInvalid, "pod %s is a static pod, which cannot have debug containers", pod.Name)
	case pod.Spec.NodeName == "" || condition(pod, corev1.PodReadyToStartContainers).Status == corev1.ConditionFalse:
		return errorf(KindUnavailable, "pod %s is not set up on a node yet", pod.Name).withHint("%s", problemOf(pod))
	case slices.ContainsFunc(containersOf(pod), func(c Container) bool { return c.Name == name }):
		return errorf(KindConflict, "pod %s already has a container named %s", pod.Name, name).
			withHint("a name can never be used again: pick another, or leave it out")
	}
	return nil
}

var errAltered = errors.New("the API server did not store it as it was sent")

// addDebugContainer writes the container into the pod, and reads it back.
func (c *Client) addDebugContainer(ctx context.Context, pod *corev1.Pod, container *corev1.EphemeralContainer, uniqueName bool) error {
	retry := c.newRetrier("the adding of debug container " + container.Name)
	for {
		metadata := map[string]any{"uid": pod.UID}
		if !uniqueName {
			// The same name and spec twice is a silent 200, and both callers would claim one run.
			metadata["resourceVersion"] = pod.ResourceVersion
		}
		patch, err := json.Marshal(map[string]any{"metadata": metadata, "spec": map[string]any{"ephemeralContainers": []any{container}}})
		if err != nil {
			return errorf(KindInvalid, "the debug container does not encode: %w", err)
		}
		raw, err := c.do(ctx, request{
			resource: pods, namespace: pod.Namespace, name: pod.Name, subresource: "ephemeralcontainers",
			query: strictly(), method: http.MethodPatch, patchType: types.StrategicMergePatchType, body: patch,
		})
		switch {
		case err == nil:
			return readBack(raw, container)
		case isKind(err, KindLost):
			return errorf(KindLost, "debug container %s may have been added to pod %s, and may run: %w", container.Name, pod.Name, err)
		case !isKind(err, KindConflict) && !isKind(err, KindInvalid):
			return err
		}

		// Which of the two a changed UID gives depends on the server's version.
		_, current, findErr := c.findPod(ctx, Target{Namespace: pod.Namespace, Name: pod.Name})
		switch {
		case findErr != nil:
			return findErr
		case current.UID != pod.UID:
			return replaced(pod)
		case isKind(err, KindInvalid) || current.ResourceVersion == pod.ResourceVersion:
			return err
		}
		if err := admitsDebugContainer(current, container.Name); err != nil {
			return err
		}
		pod = current
		retry.progressed() // someone else's write went through
		if err := retry.pause(ctx, nil); err != nil {
			return err
		}
	}
}

// readBack checks the pod that a write returned. A webhook may add to a container, or move its
// image to a mirror, but must leave what it runs and what it sees.
func readBack(raw []byte, sent *corev1.EphemeralContainer) error {
	var pod corev1.Pod
	if json.Unmarshal(raw, &pod) == nil {
		for _, stored := range pod.Spec.EphemeralContainers {
			hasMounts := !slices.ContainsFunc(sent.VolumeMounts, func(want corev1.VolumeMount) bool {
				return !slices.ContainsFunc(stored.VolumeMounts, func(got corev1.VolumeMount) bool {
					return equality.Semantic.DeepDerivative(want, got)
				})
			})
			if stored.Name == sent.Name && hasMounts && stored.TargetContainerName == sent.TargetContainerName &&
				slices.Equal(stored.Command, sent.Command) && slices.Equal(stored.Args, sent.Args) {
				return nil
			}
		}
	}
	return errorf(KindFailed, "debug container %s: %w, and it may run as altered", sent.Name, errAltered).
		withHint("look for an admission webhook that changes pods/ephemeralcontainers")
}

func (r *debugRun) String() string {
	return fmt.Sprintf("debug container %s in pod %s", r.name, r.pod.Name)
}
