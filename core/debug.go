package core

import (
	"cmp"
	"context"
	"io"

	corev1 "k8s.io/api/core/v1"

	"github.com/kstar-run/kstar/internal/cluster/debug"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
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
	return outcome(debug.Run(ctx, c.api, lookup.Target(target), c.withImage(options)))
}

func (c *Client) withImage(options DebugOptions) debug.Options {
	options.Image = cmp.Or(options.Image, c.options.DebugImage)
	return debug.Options(options)
}
