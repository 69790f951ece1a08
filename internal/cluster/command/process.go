package command

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"

	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/status"
)

// A Process is a command that outlives connections, and the client that started it. Its input and output
// are kept in a spool: a folder in its container. It is safe for concurrent use, and holds no connection between calls.
type Process struct {
	ID string

	client    *Client
	container lookup.ContainerInstance
	spool     scripts.Spool
	what      string
	readOnly  bool // as its starter has said
	discarded atomic.Bool
}

// Pod returns the name of the pod in which it runs.
func (p *Process) Pod() string { return p.container.Pod }

// newProcess finds a running container, through an outage too, and says where a spool of that id would be in it.
func (c *Client) newProcess(ctx context.Context, request *Request, id string) (*Process, error) {
	var pod *corev1.Pod
	err := c.api.NewRetrier("the connection to the API server").Do(ctx, func() (done bool, err error) {
		pod, err = request.findPod(ctx, c.api)
		return err == nil || errors.Is(err, lookup.ErrNoPods), err
	})
	if err != nil {
		return nil, err
	}
	in, err := lookup.RunningContainer(pod, request.Container)
	if err != nil {
		return nil, err
	}
	return &Process{ID: id, client: c, container: in, what: "the run " + id, spool: scripts.Spool{
		// A volume may be shared with other containers, and other pods.
		Claim:    ".kstar-" + strings.Join([]string{string(pod.UID), in.Name, id}, "_"),
		Folders:  spoolFolders(pod, in.Name),
		Launched: true,
	}}, nil
}

// spoolFolders returns where a spool may go, from the least intrusive on. It is part of the spool's format.
func spoolFolders(pod *corev1.Pod, container string) []string {
	mounts := status.SpecOf(pod, container).VolumeMounts
	for _, ephemeral := range pod.Spec.EphemeralContainers {
		if ephemeral.Name == container {
			mounts = ephemeral.VolumeMounts
		}
	}
	var scratch, lasting []string
	for _, mount := range mounts {
		i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		switch {
		case i < 0 || mount.ReadOnly || strings.ContainsAny(mount.MountPath, " \t\n*?[\\"):
		case pod.Spec.Volumes[i].EmptyDir != nil:
			scratch = append(scratch, mount.MountPath)
		default:
			lasting = append(lasting, mount.MountPath)
		}
	}
	return slices.Concat([]string{"/tmp", "/var/tmp"}, scratch, []string{"/dev/shm"}, lasting)
}

// String names the process for messages.
func (p *Process) String() string { return p.what + " in " + p.container.String() }

// perform does an action over a connection of its own. A poll is not logged, because it changes nothing.
func (p *Process) perform(ctx context.Context, name string, do func(context.Context, *spoolConn) error) error {
	action := &effect.Effect{
		Name: name, Policy: p.client.api.Policy, Target: p.container.AsTarget(), RunID: p.ID,
		ReadOnly: p.readOnly || name == "poll", Unlogged: name == "poll",
	}
	return effect.Do(ctx, action, func(ctx context.Context) error {
		conn := p.newSpoolConn()
		defer conn.hangUp()
		return do(ctx, conn)
	})
}

// Join returns the process of an id, which any client may have started. It never starts anything.
func (c *Client) Join(ctx context.Context, target lookup.Target, container, id string) (*Process, error) {
	if err := checkID(target, id); err != nil {
		return nil, err
	}
	request := &Request{Target: target, Container: container}
	poll := &effect.Effect{
		Name: "poll", Policy: c.api.Policy, Target: c.api.Named(ctx, target.Ref()), RunID: id, ReadOnly: true, Unlogged: true,
	}
	if effect.IsWithheld(ctx, poll) {
		return nil, c.withholdIn(ctx, poll, request)
	}
	p, err := c.newProcess(ctx, request, id)
	if err != nil {
		return nil, err
	}
	err = p.perform(ctx, "poll", func(ctx context.Context, conn *spoolConn) error {
		switch reply, err := conn.ask(ctx, scripts.Poll()); {
		case errors.Is(err, errEnded), reply == scripts.Gone, reply.Lacks() != "":
			return fault.New(fault.NotFound, "%s has no run with the id %s", p.container, p.ID).
				WithHint("a run is removed when it is discarded, and when its container restarts")
		case err != nil:
			return err
		case !conn.found:
			return conn.refusal(ctx, reply)
		}
		p.spool.Pin = conn.spool.Pin
		return nil
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Poll returns the exit code, or [status.UnknownCode] while the command runs or any process holds its output open.
func (p *Process) Poll(ctx context.Context) (int, error) {
	var reply scripts.Reply
	err := p.perform(ctx, "poll", func(ctx context.Context, conn *spoolConn) (err error) {
		reply, err = conn.ask(ctx, scripts.Poll())
		if err == nil && reply != scripts.Running && reply.ExitCode() < 0 {
			err = conn.refusal(ctx, reply)
		}
		return p.explainAfterLaunch(ctx, err)
	})
	return reply.ExitCode(), err
}

// Kill ends the command and all that it has started.
func (p *Process) Kill(ctx context.Context) error {
	return p.perform(ctx, "kill", func(ctx context.Context, conn *spoolConn) error {
		return p.explainAfterLaunch(ctx, conn.kill(ctx))
	})
}

// Discard removes the spool of a command that has ended.
func (p *Process) Discard(ctx context.Context) error {
	return p.perform(ctx, "discard", func(ctx context.Context, conn *spoolConn) error {
		err := conn.discard(ctx)
		if err == nil && conn.outcome.mayReturn {
			return fault.New(fault.Unavailable, "the spool of %s may be on a volume, and cannot be removed now: %s",
				p, conn.outcome.text)
		}
		return p.explainAfterLaunch(ctx, err)
	})
}
