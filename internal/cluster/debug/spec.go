package debug

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/spell"
)

// buildContainer returns the container that the options describe, for a pod and the container that it is to debug.
func (r *runner) buildContainer(
	ctx context.Context, pod *corev1.Pod, target corev1.Container,
) (_ *corev1.EphemeralContainer, err error) {
	c, options := r.client, r.options
	container := &corev1.EphemeralContainer{
		EphemeralContainerCommon: corev1.EphemeralContainerCommon{
			Image:        cmp.Or(options.Image, r.defaultImage),
			Command:      options.Command,
			Args:         options.Args,
			VolumeMounts: slices.Clone(options.Mounts),
			Stdin:        options.Detach || options.Stdin != nil,
			StdinOnce:    options.Stdin != nil,
			TTY:          options.Detach || options.Terminal != nil,
		},
	}
	for _, name := range slices.Sorted(maps.Keys(options.Env)) {
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: options.Env[name]})
	}
	if options.InheritMounts {
		container.VolumeMounts = append(container.VolumeMounts, inheritedMounts(ctx, c, target)...)
	}
	container.SecurityContext, err = debugSecurity(pod, target, options)
	if err != nil {
		return nil, err
	}
	options.Spec.Name = r.name
	for _, part := range []*corev1.EphemeralContainer{container, &options.Spec} {
		if slices.ContainsFunc(literals(part), func(text *string) bool { return !utf8.ValidString(*text) }) {
			return nil, fault.New(fault.Invalid, "the command, arguments and env of a debug container must be UTF-8")
		}
	}
	container, err = overlay(container, &options.Spec)
	if err != nil {
		return nil, fault.New(fault.Invalid, "the debug container's spec: %w", err)
	}
	for _, text := range literals(container) {
		*text = escapeVariables(*text)
	}
	if err := checkMounts(pod, container.VolumeMounts); err != nil {
		return nil, err
	}
	return container, settleUser(ctx, pod, target, container)
}

// escapeVariables returns a text that the kubelet turns back into text, and so expands nothing in.
func escapeVariables(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// literals returns the texts in which the kubelet would expand variables.
func literals(container *corev1.EphemeralContainer) []*string {
	var texts []*string
	for _, words := range [][]string{container.Command, container.Args} {
		for i := range words {
			texts = append(texts, &words[i])
		}
	}
	for i := range container.Env {
		texts = append(texts, &container.Env[i].Value)
	}
	return texts
}

// overlay returns a new container: base with the set fields of top, merged as the API would.
func overlay(base, top *corev1.EphemeralContainer) (*corev1.EphemeralContainer, error) {
	merged := &corev1.EphemeralContainer{}
	mergedJSON, err := strategicpatch.StrategicMergePatch(api.Encode(base), api.Encode(top), merged)
	if err != nil {
		return nil, err
	}
	return merged, json.Unmarshal(mergedJSON, merged)
}

func hasSubPath(mount corev1.VolumeMount) bool { return mount.SubPath != "" || mount.SubPathExpr != "" }

func inheritedMounts(ctx context.Context, c *api.Client, target corev1.Container) []corev1.VolumeMount {
	var mounts []corev1.VolumeMount
	for _, mount := range target.VolumeMounts {
		if hasSubPath(mount) {
			c.Warn(ctx,
				"the debug container does not get %s (volume %s): the API forbids it a subPath", mount.MountPath, mount.Name)
			continue
		}
		mounts = append(mounts, mount)
	}
	return mounts
}

func checkMounts(pod *corev1.Pod, mounts []corev1.VolumeMount) error {
	var volumes []string
	for _, volume := range pod.Spec.Volumes {
		volumes = append(volumes, volume.Name)
	}
	for _, mount := range mounts {
		if !slices.Contains(volumes, mount.Name) {
			return fault.New(fault.Invalid, "pod %s has no volume %q%s",
				pod.Name, mount.Name, spell.Suggest(mount.Name, volumes)).
				WithHint("a debug container cannot add volumes; the pod has: %s", cmp.Or(strings.Join(volumes, ", "), "none"))
		}
		if hasSubPath(mount) {
			return fault.New(fault.Invalid,
				"the mount at %s has a subPath, which the API forbids a debug container", mount.MountPath).
				WithHint("mount the whole volume at another path")
		}
	}
	return nil
}
