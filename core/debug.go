package core

import (
	"cmp"
	"context"
	"io"

	corev1 "k8s.io/api/core/v1"

	"github.com/kstar-run/kstar/internal/cluster/debug"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/wire"
)

// DebugOptions describe a debug container. Its command, arguments and environment arrive
// literally: the kubelet's expansion of $(NAME) and $$ does not touch them.
type DebugOptions struct {
	// Command replaces the image's entrypoint. Args alone keeps it.
	Command, Args []string
	// Image defaults to the client's, but see Copy.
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
	// User is the uid to run as. The Profile restricted needs one, unless the pod or the image has one.
	User *int64
	// AsTarget runs it with the uid and gid in Container's security context.
	AsTarget bool
	// Profile is one of kubectl's: baseline, general, restricted, netadmin or sysadmin.
	// Empty means baseline, which adds no rights, and on a node general.
	Profile string
	// Spec is merged over all of the above.
	Spec corev1.EphemeralContainer
	// Detach makes Debug return once the container runs, and gives it a terminal to attach to.
	Detach bool
	// Echo, if set, gets a copy of the log as it arrives.
	Echo io.Writer
	// Stdout, if set, gets the log in place of the Result.
	Stdout io.Writer
	// Stdin, if set, is attached once the container runs. The container cannot tell a cut from its end.
	Stdin io.Reader
	// Terminal, if set, gives the container one. What it writes in the instant of attaching may not be shown.
	Terminal *Terminal
	// Copy runs it in a copy of the pod, which has no labels, owner or probes. With neither Image nor Name, or
	// with the Name of one of the pod's containers, it takes that container's place and all that it does not set.
	Copy bool
	// CopyName defaults to a new one.
	CopyName string
	// KeepLabels gives a copy the pod's labels. It is still never ready. So that the pod's controller does not adopt
	// it, it then belongs to the pod, and is deleted with that.
	KeepLabels bool
	// KeepPod, if set, is handed the deletion of a pod that was made for the call, to be done later.
	// Otherwise, and after any error but an [*ExitError], that pod is deleted before the call returns.
	// The containers of a copy have its grace period to stop, of which the deletion waits for up to 10 seconds.
	KeepPod func(remove func(context.Context) error)
}

// Debug adds an ephemeral container to a pod and waits for it to end. [Result.Stdout] is its log,
// which holds both streams, and errors are as for [Client.Exec]. For the target "node/NAME" it makes a pod on that
// node, which shares its namespaces and has its files under /host, as kubectl debug does.
//
// What can be checked is checked before anything is written. Kubernetes cannot remove or stop an
// ephemeral container, so the Result is not nil, and names it, whenever one may have been added.
func (c *Client) Debug(ctx context.Context, target Target, options DebugOptions) (*Result, error) {
	result, removal, err := c.debugger().Run(ctx, lookup.Target(target), options.internal())
	switch {
	case removal == nil:
	case options.KeepPod != nil:
		options.KeepPod(func(ctx context.Context) error { return public(removal(ctx)) })
	default:
		err = cmp.Or(removal(ctx), err)
	}
	return outcome(result, err)
}

func (c *Client) debugger() debug.Client {
	return debug.Client{API: c.api, Commands: c.commands, DefaultImage: c.options.DebugImage}
}

func (o DebugOptions) internal() debug.Options {
	return debug.Options{
		Command: o.Command, Args: o.Args, Image: o.Image, Container: o.Container, Name: o.Name, Mounts: o.Mounts,
		InheritMounts: o.InheritMounts, Env: o.Env, User: o.User, AsTarget: o.AsTarget, Profile: o.Profile, Spec: o.Spec,
		Detach: o.Detach, Echo: o.Echo, Stdout: o.Stdout, Stdin: o.Stdin, Terminal: (*wire.Terminal)(o.Terminal),
		Copy: o.Copy, CopyName: o.CopyName, KeepLabels: o.KeepLabels,
	}
}
