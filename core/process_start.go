package core

import (
	"cmp"
	"context"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kstar-run/kstar/internal/pipe"
	"github.com/kstar-run/kstar/internal/remote"
)

// StartOptions describe a [Process]. The fields but ID are as in [ExecOptions].
type StartOptions struct {
	// ID names the run in its container. It is required: up to 63 letters, digits, dots, dashes and underscores.
	ID        string
	Command   []string
	Script    string
	Container string
	Env       map[string]string
	Workdir   string
	// Stdin is read to its end, and stored in the container, before the command starts.
	Stdin    io.Reader
	ReadOnly bool
}

// Start starts a command in one pod, and returns without waiting for it. If the container has a run of
// that id, from any client, Start joins that, or if it is another command fails with [KindConflict].
// So it may be called again after any error, and the command runs once while the container lives.
func (c *Client) Start(ctx context.Context, target Target, options StartOptions) (*Process, error) {
	command := ExecOptions{
		Command: options.Command, Script: options.Script, Env: options.Env, Workdir: options.Workdir, Stdin: options.Stdin, Verify: VerifyAlways, ReadOnly: options.ReadOnly,
	}
	if err := cmp.Or(command.validate(), checkID(target, options.ID), c.permitAction(ctx, "start", options.ReadOnly)); err != nil {
		return nil, err
	}
	p, err := c.newProcess(ctx, target, options.Container, options.ID)
	if err != nil {
		return nil, err
	}
	p.what, p.readOnly = command.what(), options.ReadOnly
	d := command.deed("start", p.place, p.uid)
	d.run = p.id
	if err := p.linked(ctx, d, func(ctx context.Context, l *link) error {
		switch err := l.launch(ctx, command); {
		case err == nil:
			p.spool.Pin, d.joined = l.spool.Pin, l.joined
			p.readOnly = p.readOnly && !l.joined // whoever started it has given no such word
			return nil
		case l.mayHaveLaunched(err):
			return p.outOfTouch(ctx, err)
		default:
			return l.notLaunched(ctx, err)
		}
	}); err != nil {
		return nil, err
	}
	return p, nil
}

// JoinOptions name a [Process].
type JoinOptions struct {
	ID string
	// Container defaults to the one that kubectl would pick.
	Container string
}

// Join returns the run of an id, which any client may have started. It never starts anything.
func (c *Client) Join(ctx context.Context, target Target, options JoinOptions) (*Process, error) {
	if err := checkID(target, options.ID); err != nil {
		return nil, err
	}
	p, err := c.newProcess(ctx, target, options.Container, options.ID)
	if err != nil {
		return nil, err
	}
	if err := p.linked(ctx, p.inquiry(), func(ctx context.Context, l *link) error {
		switch reply, err := l.ask(ctx, remote.Poll()); {
		case errors.Is(err, errEnded), reply == remote.Gone, reply.Lacks() != "":
			return errorf(KindNotFound, "%s/%s has no run with the id %s", p.place.pod, p.place.container, p.id).
				withHint("a run goes when it is discarded, and when its container restarts")
		case err != nil:
			return err
		case !l.found:
			return l.refusal(ctx, reply)
		}
		p.spool.Pin = l.spool.Pin
		return nil
	}); err != nil {
		return nil, err
	}
	return p, nil
}

var validID = regexp.MustCompile(`^[A-Za-z0-9._-]{1,63}$`)

func checkID(target Target, id string) error {
	if !validID.MatchString(id) {
		return errorf(KindInvalid, "id: %.80q is not 1 to 63 letters, digits, dots, dashes and underscores", id)
	}
	if kind, _, qualified := strings.Cut(target.Name, "/"); qualified {
		if _, isWorkload := findResource(workloads, kind); isWorkload {
			return errorf(KindInvalid, "%s could mean another pod next time, where the id would start a second run", target.Name).
				withHint("name one pod")
		}
	}
	return nil
}

// newProcess finds a container that is running, through an outage too.
func (c *Client) newProcess(ctx context.Context, target Target, containerName, id string) (*Process, error) {
	retry := c.newRetrier("the search for " + target.Name)
	pod, err := c.findPodByName(ctx, target)
	for ; err != nil; pod, err = c.findPodByName(ctx, target) {
		if errors.Is(err, errNoPods) {
			return nil, err
		}
		if err := retry.pause(ctx, err); err != nil {
			return nil, err
		}
	}
	container, err := runningContainer(pod, containerName)
	if err != nil {
		return nil, err
	}
	return &Process{
		client: c, id: id, place: place{pod.Namespace, pod.Name, container.Name}, uid: pod.UID, restarts: container.Restarts,
		spool: remote.Spool{
			// A volume may be shared with other containers, and other pods.
			Claim:    ".kstar-" + strings.Join([]string{string(pod.UID), container.Name, id}, "_"),
			Folders:  spoolFolders(pod, container.Name),
			Launched: true,
		},
	}, nil
}

// spoolFolders returns where a spool may go, from the least intrusive on. It is part of the spool's format.
func spoolFolders(pod *corev1.Pod, container string) []string {
	mounts := specOf(pod, container).VolumeMounts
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

// inputChunk is how much input a cut can cost. It passes a slow link before that counts as silent.
const inputChunk = 256 << 10

// launch stores a command's input, and starts it or finds that it has been started.
func (l *link) launch(ctx context.Context, options ExecOptions) error {
	if err := options.checkWrappable(); err != nil {
		return err
	}
	l.spool.Launched = false
	source, digest := l.spool.Prepare(remote.Command{Argv: options.argv(), Env: options.Env, Workdir: options.Workdir, Stdin: options.Stdin})
	input := pipe.From(source)
	defer input.End()
	defer context.AfterFunc(ctx, input.End)()
	input.Start()

	require := func(query remote.Query) error {
		reply, err := l.ask(ctx, query)
		if err == nil && reply != remote.OK && (reply != remote.Gone || !l.found || query.IsLaunch()) {
			return l.refusal(ctx, reply)
		}
		return err
	}
	for chunks := 0; ; chunks++ {
		chunk, err := io.ReadAll(io.LimitReader(input, inputChunk))
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return errorf(KindFailed, "%s was not run: reading its stdin: %w", l, err)
		case len(chunk) == 0:
			return require(remote.Launch(digest(), chunks))
		case !l.found: // or else only its digest is needed
			if err := require(remote.Put(chunks, chunk)); err != nil {
				return err
			}
		}
	}
}

// mayHaveLaunched reports whether the command may run although its launch failed.
func (l *link) mayHaveLaunched(err error) bool {
	return (l.spool.Launched || l.found) && !isKind(err, KindFailed)
}

// notLaunched removes the input of a command that has not run, and returns the reason for that.
func (l *link) notLaunched(ctx context.Context, err error) error {
	if l.staged && (ctx.Err() != nil || !isKind(err, KindUnavailable)) {
		l.tidy(ctx, func(ctx context.Context) error {
			_, err := l.ask(ctx, remote.Unstage())
			return err
		})
	}
	if ctx.Err() != nil {
		return interrupted(ctx, "before this call had started %s", l)
	}
	return err
}
