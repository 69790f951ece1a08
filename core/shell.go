package core

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/remote"
)

// A shell is an open exec that runs the commands of a [Session], one at a time.
type shell struct {
	*remote.Shell
	uid  types.UID // of its pod
	stop context.CancelFunc

	outlivedPod atomic.Bool

	ended     chan struct{} // closed when the rest is set
	claim     claim
	connected bool
	err       error
}

// openShell returns one that is ready, and outlasts ctx. After an error no command has run.
func (c *Client) openShell(ctx context.Context, at place, uid types.UID) (*shell, error) {
	lifetime, stop := context.WithCancel(context.WithoutCancel(ctx))
	sh := &shell{Shell: remote.NewShell(), uid: uid, stop: stop, ended: make(chan struct{})}
	forget := c.shells.add(at, sh)
	go func() {
		defer close(sh.ended)
		defer forget()
		defer sh.End()
		// It reads all of its input at once, so nothing holds up the pings.
		sh.claim, sh.connected, sh.err = c.exec(lifetime, at, sh.Argv, streams{Stdin: sh.Stdin, Stdout: sh.Stdout, Stderr: sh.Stderr, Heartbeat: true}, nil)
	}()
	select {
	case <-sh.Greeting.Over():
		return sh, nil
	case <-sh.ended:
	case <-ctx.Done():
		sh.close()
		return nil, interrupted(ctx, "opening a session in %s/%s", at.pod, at.container)
	case <-time.After(c.timing.request):
		sh.close()
		return nil, errorf(KindUnavailable, "the shell in %s/%s did not answer for %s", at.pod, at.container, c.timing.request)
	}
	defer sh.close()
	switch report, _ := sh.Greeting.Close(); {
	case report.Refusal == remote.NoCat:
		return nil, missingTool("cat")
	case sh.err != nil && !sh.connected:
		return nil, sh.err
	case sh.err != nil:
		return nil, errorf(KindUnavailable, "cannot open a session in %s/%s: %w", at.pod, at.container, sh.err)
	case sh.claim.notExecutable("sh", report.Preamble) != 0:
		return nil, missingTool("sh")
	default:
		return nil, errorf(KindUnavailable, "the shell in %s/%s ended at once, and the server says %s%s", at.pod, at.container, sh.claim, detail(report.Preamble)).
			withHint("if the container has no sh and a proxy hides that, use pod.debug_session")
	}
}

// close hangs up. The shell then ends, once its command has.
func (sh *shell) close() {
	sh.stop()
	<-sh.ended
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// errDeclined means that nothing has run, and that an exec of the command's own will tell why.
var errDeclined = errors.New("the session's shell declined the command")

// runOnShell is [execution.runWrapped] over one of a session's open execs.
func (e *execution) runOnShell(ctx context.Context, s *Session) (err error) {
	sh := s.take()
	if sh == nil {
		sh, err = e.client.openShell(ctx, e.place, e.uid)
	}
	if _, lacking := errors.AsType[missingTool](err); lacking {
		return errDeclined
	} else if err != nil {
		return err
	}
	if ctx.Err() != nil {
		s.keep(sh)
		return interrupted(ctx, "before %s was sent", e)
	}

	callOffStop := context.AfterFunc(ctx, sh.stop)
	run := sh.Send(e.command())
	select {
	case <-run.Over():
	case <-sh.ended:
	}
	report, flushErr := run.Close()
	over := isClosed(run.Over())
	if callOffStop() && over && (report.Complete || report.Refusal == remote.Absent) {
		s.keep(sh)
	} else {
		sh.close() // something of this command may still come
	}
	if report.Refusal != "" {
		return errDeclined
	}
	e.mayHaveRun = true
	switch {
	case report.Complete:
		return e.judge(ctx, report, claim{}, nil)
	case over:
		return e.lost("the shell that watched it was killed")
	case sh.err != nil:
		return e.cut(ctx, sh.err)
	}
	return e.judge(ctx, report, sh.claim, flushErr)
}
