package core

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/kstar-run/kstar/internal/spell"
)

// debugContainer builds the container that options describe. Its name is empty if they give none.
func (c *Client) debugContainer(ctx context.Context, pod *corev1.Pod, options DebugOptions) (*corev1.EphemeralContainer, error) {
	named := cmp.Or(options.Spec.TargetContainerName, options.Container)
	target, err := pickContainer(pod, named)
	if err != nil {
		return nil, err
	}
	container := &corev1.EphemeralContainer{
		TargetContainerName: target.Name,
		EphemeralContainerCommon: corev1.EphemeralContainerCommon{
			Image:        cmp.Or(options.Image, c.options.DebugImage),
			Command:      options.Command,
			Args:         options.Args,
			VolumeMounts: slices.Clone(options.Mounts),
			Stdin:        options.Detach,
			TTY:          options.Detach,
		},
	}
	// The runtime cannot join the process namespace of a container that has none.
	if err := requireRunning(pod, target); err != nil && !finished(pod) && pod.Spec.NodeName != "" {
		if named != "" {
			return nil, err
		}
		container.TargetContainerName = ""
		c.options.Logger.WarnContext(ctx, fmt.Sprintf("the debug container will not see the processes of its target: %v", err))
	}
	for _, name := range slices.Sorted(maps.Keys(options.Env)) {
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: options.Env[name]})
	}
	if options.InheritMounts {
		container.VolumeMounts = append(container.VolumeMounts, c.inheritedMounts(ctx, specOf(pod, target.Name))...)
	}
	if container.SecurityContext, err = debugSecurity(pod, specOf(pod, target.Name), options); err != nil {
		return nil, err
	}
	options.Spec.Name = cmp.Or(options.Spec.Name, options.Name)
	for _, part := range []*corev1.EphemeralContainer{container, &options.Spec} {
		if slices.ContainsFunc(literals(part), func(text *string) bool { return !utf8.ValidString(*text) }) {
			return nil, errorf(KindInvalid, "the command, arguments and env of a debug container must be UTF-8")
		}
	}
	if container, err = overlay(container, &options.Spec); err != nil {
		return nil, errorf(KindInvalid, "the debug container's spec: %w", err)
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
	baseJSON, err := json.Marshal(base)
	if err != nil {
		return nil, err
	}
	topJSON, err := json.Marshal(top)
	if err != nil {
		return nil, err
	}
	merged := &corev1.EphemeralContainer{}
	mergedJSON, err := strategicpatch.StrategicMergePatch(baseJSON, topJSON, merged)
	if err != nil {
		return nil, err
	}
	return merged, json.Unmarshal(mergedJSON, merged)
}

func specOf(pod *corev1.Pod, name string) corev1.Container {
	for _, spec := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		if spec.Name == name {
			return spec
		}
	}
	return corev1.Container{Name: name}
}

func hasSubPath(mount corev1.VolumeMount) bool { return mount.SubPath != "" || mount.SubPathExpr != "" }

func (c *Client) inheritedMounts(ctx context.Context, target corev1.Container) []corev1.VolumeMount {
	var mounts []corev1.VolumeMount
	for _, mount := range target.VolumeMounts {
		if hasSubPath(mount) {
			c.options.Logger.WarnContext(ctx, fmt.Sprintf(
				"the debug container does not get %s (volume %s): the API forbids it a subPath", mount.MountPath, mount.Name))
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
			return errorf(KindInvalid, "pod %s has no volume %q%s", pod.Name, mount.Name, spell.Suggest(mount.Name, volumes)).
				withHint("a debug container cannot add volumes; the pod has: %s", cmp.Or(strings.Join(volumes, ", "), "none"))
		}
		if hasSubPath(mount) {
			return errorf(KindInvalid, "the mount at %s has a subPath, which the API forbids a debug container", mount.MountPath).
				withHint("mount the whole volume at another path")
		}
	}
	return nil
}

// debugSecurity returns the security context for the profile and user, or nil if they need none.
func debugSecurity(pod *corev1.Pod, target corev1.Container, options DebugOptions) (*corev1.SecurityContext, error) {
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
		return nil, errorf(KindInvalid, "profile: got %q, want baseline, general, restricted, netadmin or sysadmin", options.Profile)
	}

	if options.AsTarget {
		own := cmp.Or(target.SecurityContext, &corev1.SecurityContext{})
		shared := cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
		security.RunAsUser, security.RunAsGroup = cmp.Or(own.RunAsUser, shared.RunAsUser), cmp.Or(own.RunAsGroup, shared.RunAsGroup)
		if security.RunAsUser == nil {
			return nil, errorf(KindInvalid, "container %s of pod %s has no runAsUser, so only its image knows its user", target.Name, pod.Name).
				withHint("give the uid as a number")
		}
	}
	if security == (corev1.SecurityContext{}) {
		return nil, nil
	}
	return &security, nil
}
