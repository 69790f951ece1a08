package core

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/remote"
)

// A fate is what a pod's status says has happened to a process's container. The zero value is nothing.
type fate struct {
	text        string
	unreachable bool
	mayReturn   bool // and find its volumes as they were
}

func (p *Process) inquire(ctx context.Context) fate {
	_, pod, err := p.client.findPod(ctx, Target{Namespace: p.place.namespace, Name: p.place.pod})
	switch {
	case isKind(err, KindNotFound) && !apierrors.IsUnexpectedServerError(err): // or else it is a proxy's word
		return fate{text: "the pod was deleted", unreachable: true}
	case err != nil:
		return fate{}
	case pod.UID != p.uid:
		return fate{text: "the pod was replaced by another of its name", unreachable: true}
	}
	container, _ := pickContainer(pod, p.place.container)
	switch stopped := requireRunning(pod, container); {
	case stopped != nil:
		return fate{text: "its container has stopped" + detail(container.Reason), unreachable: true, mayReturn: isKind(stopped, KindUnavailable)}
	case container.Restarts > p.restarts:
		return fate{text: "its container has restarted"}
	}
	return fate{}
}

// errEnded marks the error for a command that cannot be joined later.
var errEnded = errors.New("it will not be run again")

func (l *link) ended(fate string) error {
	if !l.spool.Launched && !l.found {
		return errorf(KindUnavailable, "this call did not start %s: %s", l, fate)
	}
	return errorf(KindLost, "the outcome of %s is unknown: %s; %w", l, fate, errEnded).withHint("look at what it did before you run it again")
}

// refusal words a reply that is not the one hoped for.
func (l *link) refusal(ctx context.Context, reply remote.Reply) error {
	switch {
	case reply == remote.Cut:
		return errorf(KindLost, "the output of %s is not whole: the disk of its spool filled up. It goes on, and its output is dropped", l).
			withHint("%s still gives its code; give the container more room in /tmp or TMPDIR", l.joinCall()+".poll()")
	case reply == remote.Conflict:
		return errorf(KindConflict, "the id %s in %s/%s belongs to a run with another command, env, workdir or stdin", l.id, l.place.pod, l.place.container).
			withHint("pick another id, or look at that run with %s", l.joinCall())
	case reply == remote.Foreign:
		return errorf(KindConflict, "the id %s in %s/%s is taken by a file of another user's", l.id, l.place.pod, l.place.container)
	case reply == remote.OtherFormat:
		return errorf(KindFailed, "the spool of %s has a format that this kstar does not know", l).withHint("use the newer kstar that started it")
	case reply == remote.NoWorkdir:
		return errorf(KindInvalid, "%s was not run: cannot enter the workdir", l)
	case reply == remote.Nowhere:
		return errorf(KindFailed, "%s was not run: its spool needs a folder that can be written, and has room", l).
			withHint("mount an emptyDir, or set the container's TMPDIR; kstar tried %s", strings.Join(l.spool.Folders, ", "))
	case reply == remote.Full:
		return errorf(KindFailed, "%s was not run: the disk of its spool is full", l).withHint("give the container more room in /tmp or TMPDIR")
	case reply.Lacks() != "" && !l.spool.Launched:
		return errorf(KindFailed, "%s was not run: the container has no %s, and a spool needs sh and the basic programs", l, reply.Lacks()).
			withHint("use a debug container that has them (pod.debug_session)")
	}
	fate := l.inquire(ctx).text
	switch {
	case fate != "":
	case reply == remote.Gone:
		fate = "its spool is gone, as after a restart of its container, or a discard"
	default:
		fate = "the shell that watched it has ended, as happens when its container restarts"
	}
	return l.ended(fate)
}

func (p *Process) joinCall() string {
	return fmt.Sprintf("pod.join(%q, %q, container = %q, namespace = %q)", p.place.pod, p.id, p.place.container, p.place.namespace)
}

// outOfTouch words the end of a call about a command that has been launched, and may be running.
func (p *Process) outOfTouch(ctx context.Context, err error) error {
	switch {
	case err == nil, errors.Is(err, errEnded), isKind(err, KindConflict):
		return err
	case ctx.Err() != nil:
		return interrupted(ctx, "waiting for %s, which may still be running", p).withHint("%s finds it again", p.joinCall())
	case isKind(err, KindLimit):
		return errorf(KindLimit, "%s: %w, and it may still be running", p, err).
			withHint("%s finds it again; stream its output with stdout_file, or raise max_output", p.joinCall())
	case isKind(err, KindLost) && fault.HintOf(err) != "", isKind(err, KindFailed):
		return err
	}
	return errorf(KindLost, "the outcome of %s is unknown: %w", p, err).withHint("it may still be running: %s finds it again", p.joinCall())
}
