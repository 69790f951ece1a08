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
	"github.com/kstar-run/kstar/internal/spell"
)

// buildContainer returns the container that the options describe, for a pod and the container that it is to debug.
func (r *runner) buildContainer(
	ctx context.Context, pod *corev1.Pod, target corev1.Container,
) (_ *corev1.EphemeralContainer, err error) {
	c, options := r.client, r.options
	container := &corev1.EphemeralContainer{
		EphemeralContainerCommon: corev1.EphemeralContainerCommon{
			Image:        cmp.Or(options.Image, options.DefaultImage),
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
	if container.SecurityContext, err = debugSecurity(pod, target, options); err != nil {
		return nil, err
	}
	options.Spec.Name = r.name
	for _, part := range []*corev1.EphemeralContainer{container, &options.Spec} {
		if slices.ContainsFunc(literals(part), func(text *string) bool { return !utf8.ValidString(*text) }) {
			return nil, fault.New(fault.Invalid, "the command, arguments and env of a debug container must be UTF-8")
		}
	}
	if container, err = overlay(container, &options.Spec); err != nil {
		return nil, fault.New(fault.Invalid, "the debug container's spec: %w", err)
	}
	for _, text := range literals(container) {
		*text = strings.ReplaceAll(*text, "$", "$$") // the kubelet undoes this, and so expands nothing
	}
	return container, checkMounts(pod, container.VolumeMounts)
}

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

// debugSecurity returns the security context for the profile and user, or nil if they need none.
func debugSecurity(pod *corev1.Pod, target corev1.Container, options Options) (*corev1.SecurityContext, error) {
	security := corev1.SecurityContext{RunAsUser: options.User}
	switch options.Profile {
	case "", "baseline":
	case "general":
		security.Capabilities = &corev1.Capabilities{Add: []corev1.Capability{"SYS_PTRACE"}}
	case "netadmin":
		security.Capabilities = &corev1.Capabilities{Add: []corev1.Capability{"NET_ADMIN", "NET_RAW"}}
	case "sysadmin":
		security.Privileged = new(true)
	case "restricted":
		security.RunAsNonRoot = new(true)
		security.AllowPrivilegeEscalation = new(false)
		security.Capabilities = &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}
		security.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	default:
		return nil, fault.New(fault.Invalid,
			"profile: got %q, want baseline, general, restricted, netadmin or sysadmin", options.Profile)
	}

	if options.AsTarget {
		own := cmp.Or(target.SecurityContext, &corev1.SecurityContext{})
		shared := cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
		security.RunAsUser = cmp.Or(own.RunAsUser, shared.RunAsUser)
		security.RunAsGroup = cmp.Or(own.RunAsGroup, shared.RunAsGroup)
		if security.RunAsUser == nil {
			return nil, fault.New(fault.Invalid,
				"container %s of pod %s has no runAsUser, so only its image knows its user", target.Name, pod.Name).
				WithHint("give the uid as a number")
		}
	}
	if security == (corev1.SecurityContext{}) {
		return nil, nil
	}
	return &security, nil
}
