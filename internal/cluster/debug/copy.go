package debug

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/status"
)

const (
	// neverReady is a condition that nothing sets. A copy that waits for it is no Service's ready endpoint,
	// even if it keeps its labels, or a webhook gives it some.
	neverReady = "kstar.run/not-for-traffic"
	// fileAnnotation, with a number, holds what a file of the downward API has in the original pod.
	fileAnnotation = "kstar.run/downward-file-"
)

// planCopy returns a copy of the target that no Service or controller takes for one of its own. The debug
// container takes the place of one of the pod's, unless it has an image or a name of its own.
func (r *runner) planCopy(ctx context.Context) (*corev1.Pod, error) {
	object, original, err := lookup.FindByUID(ctx, r.client, r.call.Request.Target)
	if err != nil {
		return nil, err
	}
	r.warnOfUnknownFields(ctx, object)
	target, err := lookup.Container(original, r.options.Container)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(r.options.CopyName, nameAfter(original.Name))
	pod := newPod(original.Namespace, name, "pod/"+original.Name, *original.Spec.DeepCopy())
	r.call.Action.CopyOf = original.Name
	spec := &pod.Spec
	spec.NodeName, spec.EphemeralContainers = "", nil
	spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: neverReady}}
	if r.nameIsNew && cmp.Or(r.options.Image, r.options.Spec.Image) == "" {
		r.name = target.Name
	}
	if r.options.KeepLabels {
		keepLabels(pod, original)
	}
	keepFiles(pod, original)
	var replaced *corev1.Container
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			isolate(&containers[i])
			keepVariables(&containers[i], original)
			if containers[i].Name == r.name {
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

// keepLabels gives a copy the original's labels, as network policies need them, without making it one of a workload's
// pods. A controller adopts any pod that it selects and that has no controller: a ReplicaSet would then delete one as
// surplus, and a Job would count the copy's exit as its own. So the original becomes the copy's controller.
func keepLabels(pod, original *corev1.Pod) {
	pod.Labels = maps.Clone(original.Labels)
	pod.Spec.Subdomain = "" // or a headless Service could give the copy's address for the original's name
	if metav1.GetControllerOfNoCopy(original) != nil {
		pod.OwnerReferences = []metav1.OwnerReference{
			{APIVersion: "v1", Kind: "Pod", Name: original.Name, UID: original.UID, Controller: new(true)},
		}
	}
}

// warnOfUnknownFields names what a copy lacks because the cluster is newer than kstar's types.
func (r *runner) warnOfUnknownFields(ctx context.Context, pod *api.Object) {
	unknown, _ := kjson.UnmarshalStrict(pod.JSON, &corev1.Pod{}, kjson.DisallowUnknownFields) // it has decoded before
	for _, problem := range unknown {
		if field, ok := errors.AsType[kjson.FieldError](problem); ok && strings.HasPrefix(field.FieldPath(), "spec.") {
			r.client.Warn(ctx, "the copy of pod %s lacks %s, which this build of kstar does not know",
				pod.Name, field.FieldPath())
		}
	}
}

// runsOriginalPrograms reports whether the runner's pod is a copy that runs anything but the caller's command.
func (r *runner) runsOriginalPrograms() bool {
	hasOthers := len(r.pod.Spec.InitContainers)+len(r.pod.Spec.Containers) > 1
	return r.options.Copy && (hasOthers || len(r.options.Command)+len(r.options.Spec.Command) == 0)
}

// isolate takes away what would have a container of a copy killed, or send it traffic.
func isolate(container *corev1.Container) {
	container.LivenessProbe, container.ReadinessProbe, container.StartupProbe = nil, nil, nil
	container.ResizePolicy = nil // the server refuses RestartContainer in a pod that never restarts one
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
	merged.Env = mergeEnv(container.Env, changes.Env)
	*container = corev1.Container(merged.EphemeralContainerCommon)
	return nil
}

// mergeEnv returns a container's variables with some of them changed. They keep their order, as $(NAME) can only
// refer to an earlier one. New ones come first, so that they also stand in for those of envFrom in such a reference.
func mergeEnv(own, changes []corev1.EnvVar) []corev1.EnvVar {
	var added []corev1.EnvVar
	for _, change := range changes {
		isNew := true
		for i := range own {
			if own[i].Name == change.Name {
				own[i], isNew = change, false
			}
		}
		if isNew {
			added = append(added, change)
		}
	}
	return append(added, own...)
}

// keepVariables gives a container of a copy the values that its variables take from the original's labels
// and annotations, which the copy lacks.
func keepVariables(container *corev1.Container, original *corev1.Pod) {
	for i, variable := range container.Env {
		if variable.ValueFrom == nil {
			continue
		}
		if value, isLacking := labelOrAnnotation(original, variable.ValueFrom.FieldRef); isLacking {
			container.Env[i] = corev1.EnvVar{Name: variable.Name, Value: escapeVariables(value)}
		}
	}
}

// keepFiles does the same for the files of a copy's volumes. Those cannot be given a text, so they are pointed
// at annotations of kstar's own.
func keepFiles(pod, original *corev1.Pod) {
	var files []corev1.DownwardAPIVolumeFile
	for _, volume := range pod.Spec.Volumes {
		if volume.DownwardAPI != nil {
			files = append(files, volume.DownwardAPI.Items...)
		}
		for _, source := range cmp.Or(volume.Projected, &corev1.ProjectedVolumeSource{}).Sources {
			if source.DownwardAPI != nil {
				files = append(files, source.DownwardAPI.Items...)
			}
		}
	}
	for i, file := range files {
		if value, isLacking := labelOrAnnotation(original, file.FieldRef); isLacking {
			name := fmt.Sprint(fileAnnotation, i)
			pod.Annotations[name] = value
			file.FieldRef.FieldPath = "metadata.annotations['" + name + "']"
		}
	}
}

var labelOrAnnotationPath = regexp.MustCompile(`^metadata\.(labels|annotations)(?:\['(.+)'\])?$`)

// labelOrAnnotation returns what the downward API gives for a field, if that is one or all of a pod's labels
// or annotations.
func labelOrAnnotation(pod *corev1.Pod, field *corev1.ObjectFieldSelector) (string, bool) {
	if field == nil {
		return "", false
	}
	match := labelOrAnnotationPath.FindStringSubmatch(field.FieldPath)
	if match == nil {
		return "", false
	}
	values := pod.Labels
	if match[1] == "annotations" {
		values = pod.Annotations
	}
	if key := match[2]; key != "" {
		return values[key], true
	}
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		lines = append(lines, fmt.Sprintf("%s=%q", key, values[key]))
	}
	return strings.Join(lines, "\n"), true
}
