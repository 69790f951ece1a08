package debug

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/write"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/run/clock"
)

const (
	// ofAnnotation tells whoever finds the pod what it was made for.
	ofAnnotation = "kstar.run/debugs"
	// tokenAnnotation tells a pod whose creation was not answered from another of its name.
	tokenAnnotation = "kstar.run/debug-token" //nolint:gosec // it is no credential
)

// newPod returns the frame of a pod that kstar is to make.
func newPod(namespace, name, of string, spec corev1.PodSpec) *corev1.Pod {
	spec.RestartPolicy = corev1.RestartPolicyNever // so that the command runs once, and its code is final
	return &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name, Annotations: map[string]string{ofAnnotation: of, tokenAnnotation: rand.Text()},
		},
		Spec: spec,
	}
}

// nameAfter returns a new name for a pod that begins with stem, and is short enough to be its host name.
func nameAfter(stem string) string {
	const maxStem = 50
	return strings.TrimRight(stem[:min(len(stem), maxStem)], ".-") + "-debug-" + utilrand.String(5)
}

// planOnNode returns a pod in a node's namespaces, with its files under /host, as far as the profile allows.
// It reaches every namespace, so the guard rails have judged it as a change of the node.
func (r *runner) planOnNode(ctx context.Context, node string) (*corev1.Pod, error) {
	c, options := r.client, &r.options
	namespace := c.Scope(ctx, kinds.Pods, r.call.Request.Target.Namespace)
	switch {
	case options.Copy || options.Container != "" || options.InheritMounts || options.AsTarget:
		return nil, fault.New(fault.Invalid, "a node has no containers to copy, to target or to take after")
	case namespace == "" || node == "":
		return nil, fault.New(fault.Invalid, "debugging a node needs its name, and one namespace for the pod")
	}
	// The kubelet has the last word, so the right to read nodes is not needed.
	_, err := c.GetObject(ctx, api.Location{Resource: kinds.Nodes, Name: node})
	if err != nil && !fault.Is(err, fault.Forbidden) {
		return nil, err
	}
	pod := newPod(namespace, nameAfter(node), "node/"+node,
		corev1.PodSpec{NodeName: node, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}})
	options.Profile = cmp.Or(options.Profile, "general")
	if slices.Contains([]string{"general", "netadmin", "sysadmin"}, options.Profile) {
		pod.Spec.HostNetwork, pod.Spec.HostPID, pod.Spec.HostIPC = true, true, true
	}
	if options.Profile == "general" || options.Profile == "sysadmin" {
		root := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}
		pod.Spec.Volumes = []corev1.Volume{{Name: "host-root", VolumeSource: root}}
		options.Mounts = append(slices.Clip(options.Mounts), corev1.VolumeMount{Name: "host-root", MountPath: "/host"})
	}
	if options.Profile == "general" { // on a node, kubectl adds no capability for it
		options.Profile = "baseline"
	}
	container, err := r.buildContainer(ctx, pod, corev1.Container{})
	if err != nil {
		return nil, err
	}
	pod.Spec.Containers = []corev1.Container{corev1.Container(container.EphemeralContainerCommon)}
	return pod, nil
}

// awaitPredecessor waits for the end of an earlier copy of the same name that is still using its grace period.
func (r *runner) awaitPredecessor(ctx context.Context) error {
	if r.options.CopyName == "" {
		return nil
	}
	at := r.call.Container.PodLocation()
	found, err := r.client.GetObject(ctx, at)
	if err != nil || found.Metadata().DeletionTimestamp == nil || found.Metadata().Annotations[ofAnnotation] == "" {
		return nil //nolint:nilerr // the creation will tell of any trouble
	}
	r.client.Inform(ctx, "waiting for the earlier copy %s to stop", at.Name)
	at.UID = found.UID
	return r.awaitGone(ctx, at)
}

// awaitGone returns when a pod that is being deleted has gone. Its only error is the end of ctx. It polls, because
// a pod is also removed after the right to watch it has been refused.
func (r *runner) awaitGone(ctx context.Context, at api.Location) error {
	const period = 200 * time.Millisecond
	for {
		object, err := r.client.GetObject(ctx, at)
		if api.IsMissing(err) || err == nil && object.UID != at.UID {
			return nil
		}
		if clock.Sleep(ctx, period) != nil {
			return fault.Interrupted(ctx, "waiting for pod %s to stop", at.Name)
		}
	}
}

func (r *runner) creation() api.Request {
	return api.Request{
		Resource: kinds.Pods, Namespace: r.pod.Namespace, Query: api.StrictQuery(), Method: http.MethodPost,
		Body: api.Encode(r.pod),
	}
}

// create makes the planned pod. It sees the request through even if ctx ends, or the pod could appear after
// the attempt to remove it.
func (r *runner) create(ctx context.Context) error {
	if err := r.awaitPredecessor(ctx); err != nil {
		return err
	}
	ctx, stop := r.client.CleanupContext(ctx)
	defer stop()
	raw, err := r.client.Do(ctx, r.creation())
	r.mayHaveCreated = err == nil || fault.Is(err, fault.Lost)
	if err != nil {
		return fault.Wrap(err, "the pod %s for debugging: %w", r.pod.Name, err)
	}
	created, err := api.NewObject(kinds.Pods, raw)
	if err == nil {
		r.pod.UID, r.call.Container.PodUID, r.call.Action.Target.UID = created.UID, created.UID, string(created.UID)
	}
	return err
}

// remove deletes the pod that the runner has made. It still tries for a few seconds if ctx has ended.
func (r *runner) remove(ctx context.Context) error {
	ctx, stop := r.client.CleanupContext(run.ForCleanup(ctx))
	defer stop()
	retry := r.client.NewRetrier("the deletion of pod " + r.pod.Name)
	for {
		err := r.deleteOnce(ctx)
		if err == nil || api.IsMissing(err) || fault.Is(err, fault.Conflict) { // the last if another has its name
			return nil
		}
		if fault.Is(err, fault.Lost) { // it is safe to repeat
			err = fault.New(fault.Unavailable, "%w", err)
		}
		if err := retry.Pause(ctx, err); err != nil {
			return fault.Wrap(err, "the pod %s for debugging may be left behind: %w", r.pod.Name, err).
				WithHint("delete it with: kubectl delete pod -n %s %s", r.pod.Namespace, r.pod.Name)
		}
	}
}

func (r *runner) deleteOnce(ctx context.Context) error {
	at := r.call.Container.PodLocation()
	if at.UID == "" {
		object, err := r.client.GetObject(ctx, at)
		if err != nil {
			return err
		}
		if object.Metadata().Annotations[tokenAnnotation] != r.pod.Annotations[tokenAnnotation] {
			return nil // it is not the runner's
		}
		at.UID = object.UID
	}
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &at.UID}}
	// The original's programs get their grace period, as they may have to flush to its volumes. A shell that is
	// a container's first process ignores SIGTERM, and would stay for all of that time.
	if !r.runsOriginalPrograms() {
		options.GracePeriodSeconds = new(int64(0))
	}
	request := at.Request()
	request.Method, request.Body = http.MethodDelete, api.Encode(&options)
	err := effect.Do(ctx, write.Removal(r.client, "delete", at), func(ctx context.Context) error {
		_, err := r.client.Do(ctx, request)
		return err
	})
	if err != nil || !r.runsOriginalPrograms() {
		return err
	}
	// Most copies stop at once. One that takes its time is left to the kubelet.
	const timeout = 10 * time.Second
	ctx, stop := context.WithTimeout(ctx, timeout)
	defer stop()
	if r.awaitGone(ctx, at) != nil {
		r.client.Inform(ctx, "the copy %s has been deleted, and its containers have their grace period to stop", at.Name)
	}
	return nil
}
