package debug

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/status"
	"github.com/kstar-run/kstar/internal/fault"
)

const (
	// ofAnnotation tells whoever finds the pod what it was made for.
	ofAnnotation = "kstar.run/debugs"
	// tokenAnnotation tells a pod whose creation was not answered from another of its name.
	tokenAnnotation = "kstar.run/debug-token" //nolint:gosec // it is no credential
	// neverReady is a condition that nothing sets. A copy that waits for it is no Service's ready endpoint,
	// even if a webhook gives it labels.
	neverReady = "kstar.run/not-for-traffic"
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

// planCopy returns a copy of the target that no Service or controller takes for one of its own. The debug
// container takes the place of one of the pod's, unless it has an image or a name of its own.
func (r *runner) planCopy(ctx context.Context) (*corev1.Pod, error) {
	original, err := lookup.PodByUID(ctx, r.client, r.target)
	if err != nil {
		return nil, err
	}
	target, err := lookup.Container(original, r.options.Container)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(r.options.CopyName, nameAfter(original.Name))
	pod := newPod(original.Namespace, name, "pod/"+original.Name, *original.Spec.DeepCopy())
	spec := &pod.Spec
	spec.NodeName, spec.EphemeralContainers = "", nil
	spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: neverReady}}
	if r.nameIsNew && cmp.Or(r.options.Image, r.options.Spec.Image) == "" {
		r.name = target.Name
	}
	var replaced *corev1.Container
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			if isolate(&containers[i]); containers[i].Name == r.name {
				replaced = &containers[i]
			}
		}
	}
	if replaced != nil {
		return pod, r.replace(ctx, original, replaced)
	}
	added, err := r.buildContainer(ctx, original, status.SpecOf(original, target.Name))
	if err != nil {
		return nil, err
	}
	spec.Containers = append(spec.Containers, corev1.Container(added.EphemeralContainerCommon))
	if !spec.HostPID {
		spec.ShareProcessNamespace = new(true)
	}
	return pod, nil
}

// isolate takes away what would have a container of a copy killed, or send it traffic.
func isolate(container *corev1.Container) {
	container.LivenessProbe, container.ReadinessProbe, container.StartupProbe = nil, nil, nil
	for i := range container.Ports {
		container.Ports[i].HostPort, container.Ports[i].HostIP = 0, ""
	}
}

// replace makes one of a copy's containers the debug container. What the options leave out stays as it is.
func (r *runner) replace(ctx context.Context, original *corev1.Pod, container *corev1.Container) error {
	r.options.Image, r.options.InheritMounts = cmp.Or(r.options.Image, container.Image), false
	changes, err := r.buildContainer(ctx, original, *container)
	if err != nil {
		return err
	}
	// Its hooks are for the program that it no longer runs.
	container.Lifecycle, container.RestartPolicy, container.RestartPolicyRules = nil, nil, nil
	container.Stdin, container.StdinOnce, container.TTY = false, false, false
	if len(changes.Command) > 0 {
		container.Args = nil
	}
	merged, err := overlay(
		&corev1.EphemeralContainer{EphemeralContainerCommon: corev1.EphemeralContainerCommon(*container)}, changes)
	if err != nil {
		return fault.New(fault.Invalid, "the debug container's spec: %w", err)
	}
	for i, variable := range merged.Env {
		if _, given := r.options.Env[variable.Name]; given {
			merged.Env[i].ValueFrom = nil
		}
	}
	*container = corev1.Container(merged.EphemeralContainerCommon)
	return nil
}

// planOnNode returns a pod in a node's namespaces, with its files under /host, as far as the profile allows.
func (r *runner) planOnNode(ctx context.Context, node string) (*corev1.Pod, error) {
	c, options := r.client, &r.options
	namespace := c.Scope(ctx, api.Pods, r.target.Namespace)
	switch err := c.PermitWrite(api.Nodes, ""); { // the pod reaches every namespace on its node
	case err != nil:
		return nil, err
	case options.Copy || options.Container != "" || options.InheritMounts || options.AsTarget:
		return nil, fault.New(fault.Invalid, "a node has no containers to copy, to target or to take after")
	case namespace == "" || node == "":
		return nil, fault.New(fault.Invalid, "debugging a node needs its name, and one namespace for the pod")
	}
	// The kubelet has the last word, so the right to read nodes is not needed.
	if _, err := c.Get(ctx, api.Location{Resource: api.Nodes, Name: node}); err != nil && !fault.Is(err, fault.Forbidden) {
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

// create makes the planned pod. It sees the request through even if ctx ends, or the pod could appear after
// the attempt to remove it.
func (r *runner) create(ctx context.Context) error {
	ctx, stop := r.client.CleanupContext(ctx)
	defer stop()
	raw, err := r.client.Do(ctx, api.Request{
		Resource: api.Pods, Namespace: r.pod.Namespace, Query: api.StrictQuery(), Method: http.MethodPost,
		Body: api.Encode(r.pod),
	})
	if r.mayHaveCreated = err == nil || fault.Is(err, fault.Lost); err != nil {
		return fault.Wrap(err, "the pod %s for debugging: %w", r.pod.Name, err)
	}
	created, err := api.NewObject(api.Pods, raw)
	if err == nil {
		r.pod.UID, r.call.Container.PodUID, r.call.Action.Target.UID = created.UID, created.UID, created.UID
	}
	return err
}

// remove deletes the pod that the runner has made. It still tries for a few seconds if ctx has ended.
func (r *runner) remove(ctx context.Context) error {
	ctx, stop := r.client.CleanupContext(ctx)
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
		var found metav1.PartialObjectMetadata
		object, err := r.client.Get(ctx, at)
		if err != nil {
			return err
		}
		if object.Decode(&found) != nil || found.Annotations[tokenAnnotation] != r.pod.Annotations[tokenAnnotation] {
			return nil //nolint:nilerr // it is not the runner's
		}
		at.UID = object.UID
	}
	// A shell that is a container's first process ignores SIGTERM, and would stay for all of a grace period.
	request := at.Request()
	request.Method, request.Body = http.MethodDelete, api.Encode(&metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &at.UID},
	})
	return r.client.Perform(ctx, &api.Action{Name: "delete", Target: at}, func(ctx context.Context) error {
		_, err := r.client.Do(ctx, request)
		return err
	})
}
