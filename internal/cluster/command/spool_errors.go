package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/local/capture"
	"github.com/kstar-run/kstar/internal/run/caller"
)

// A containerOutcome is what a pod's status says has happened to a process's container. The zero value is nothing.
type containerOutcome struct {
	text        string
	unreachable bool
	mayReturn   bool // it may start again, and find its volumes as they were
}

// checkContainer reads the pod. If that fails, nothing is known to have happened.
func (p *Process) checkContainer(ctx context.Context) containerOutcome {
	_, pod, err := lookup.Find(ctx, p.client.api, p.container.Target())
	switch {
	case api.IsMissing(err):
		return containerOutcome{text: "the pod was deleted", unreachable: true}
	case err != nil:
		return containerOutcome{}
	case pod.UID != p.container.PodUID:
		return containerOutcome{text: "the pod was replaced by another of its name", unreachable: true}
	}
	container, _ := lookup.Container(pod, p.container.Name) // a pod never loses one
	if _, stopped := lookup.RunningContainer(pod, container.Name); stopped != nil {
		text := "its container has stopped" + termtext.Detail(container.Reason)
		return containerOutcome{text: text, unreachable: true, mayReturn: fault.Is(stopped, fault.Unavailable)}
	}
	if container.Restarts > p.container.Restarts {
		return containerOutcome{text: "its container has restarted"}
	}
	return containerOutcome{}
}

// errEnded marks the error for a command that cannot be joined later.
var errEnded = errors.New("it will not be run again")

func (c *spoolConn) ended(why string) error {
	if !c.spool.Launched && !c.found {
		return fault.New(fault.Unavailable, "this call did not start %s: %s", c, why)
	}
	return fault.New(fault.Lost, "the outcome of %s is unknown: %s; %w", c, why, errEnded).
		WithHint("look at what it did before you run it again")
}

// refusal returns the error for a reply that is not the one hoped for.
func (c *spoolConn) refusal(ctx context.Context, reply scripts.Reply) error {
	const moreRoom = "give the container more room in /tmp or TMPDIR"
	switch reply {
	case scripts.Cut:
		return fault.New(fault.Lost, "the output of %s is not whole: the disk of its spool filled up. "+
			"It goes on, and its output is dropped", c).WithHint("%s.poll() still gives its code; %s", c.joinCall(ctx), moreRoom)
	case scripts.Conflict:
		return fault.New(fault.Conflict, "the id %s in %s belongs to a run with another command, env, workdir or stdin",
			c.ID, c.container).WithHint("pick another id, or look at that run with %s", c.joinCall(ctx))
	case scripts.Foreign:
		return fault.New(fault.Conflict, "the id %s in %s is taken by a file of another user's", c.ID, c.container)
	case scripts.OtherFormat:
		return fault.New(fault.Failed, "the spool of %s has a format that this kstar does not know", c).
			WithHint("use the newer kstar that started it")
	case scripts.NoWorkdir:
		return fault.New(fault.Invalid, "%s was not run: cannot enter the workdir", c)
	case scripts.Nowhere:
		return fault.New(fault.Failed, "%s was not run: its spool needs a folder that can be written, and has room", c).
			WithHint("mount an emptyDir, or set the container's TMPDIR; kstar tried %s", strings.Join(c.spool.Folders, ", "))
	case scripts.Full:
		return fault.New(fault.Failed, "%s was not run: the disk of its spool is full", c).WithHint(moreRoom)
	}
	if reply.Lacks() != "" && !c.spool.Launched {
		return fault.New(fault.Failed, "%s was not run: the container has no %s, and a spool needs sh and the basic programs",
			c, reply.Lacks()).WithHint("use a debug container that has them (%s)", caller.Words{
			Go: "Client.DebugSession", Script: "pod.debug_session", CommandLine: "kstar debug",
		}.For(ctx))
	}
	guess := "the shell that watched it has ended, as happens when its container restarts"
	if reply == scripts.Gone {
		guess = "its spool is gone, as after a restart of its container, or a discard"
	}
	return c.ended(cmp.Or(c.checkContainer(ctx).text, guess))
}

// joinCall names the call that finds the process again.
func (p *Process) joinCall(ctx context.Context) string {
	in := p.container
	join := fmt.Sprintf("pod.join(%q, %q, container = %q, namespace = %q)", in.Pod, p.ID, in.Name, in.Namespace)
	return caller.Words{
		Go: fmt.Sprintf("Client.Join with the ID %q", p.ID), Script: join,
		CommandLine: "kstar run -e '" + join + ".wait(echo = True)'",
	}.For(ctx)
}

// explainAfterLaunch returns the error that ends a call about a command that has been launched, and may be running.
func (p *Process) explainAfterLaunch(ctx context.Context, err error) error {
	switch {
	case err == nil, errors.Is(err, errEnded), fault.Is(err, fault.Conflict):
		return err
	case ctx.Err() != nil:
		return fault.Interrupted(ctx, "waiting for %s, which may still be running", p).
			WithHint("%s finds it again", p.joinCall(ctx))
	case fault.Is(err, fault.Limit):
		return fault.New(fault.Limit, "%s: %w, and it may still be running", p, err).
			WithHint("%s finds it again; %s", p.joinCall(ctx), capture.BeyondLimit(ctx, err))
	case fault.Is(err, fault.Lost) && fault.HintOf(err) != "", fault.Is(err, fault.Failed):
		return err
	}
	return fault.New(fault.Lost, "the outcome of %s is unknown: %w", p, err).
		WithHint("it may still be running: %s finds it again", p.joinCall(ctx))
}
