package command

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/run/caller"
)

// onSession runs the command on one of a session's shells, under the wrapper. What the shell cannot
// start gets an exec of its own, which has the runtime's words for why.
type onSession struct {
	*execution
	session *Session
}

func (o *onSession) Resolve(ctx context.Context) (lookup.ContainerInstance, error) {
	if in, connected := o.session.connectedTo(); connected {
		return in, nil
	}
	return o.Request.findContainer(ctx, o.client.api)
}

func (o *onSession) Run(ctx context.Context) (err error) {
	sh := o.session.take()
	if sh == nil {
		sh, err = o.client.openShell(ctx, o.Container)
	}
	if _, lacking := errors.AsType[MissingTool](err); lacking {
		return o.runner().Run(ctx)
	} else if err != nil {
		return err
	}
	if ctx.Err() != nil {
		o.session.keep(sh)
		return fault.Interrupted(ctx, "before %s was sent", o)
	}
	keepRunning := context.AfterFunc(ctx, sh.stop)
	run := sh.Send(o.command())
	select {
	case <-run.Over():
	case <-sh.ended:
	}
	report, flushErr := run.Close()
	over := isClosed(run.Over())
	if keepRunning() && over && (report.Complete || report.Refusal == scripts.Absent) {
		o.session.keep(sh)
	} else {
		sh.close() // output of this command may still come
	}
	if report.Refusal != "" {
		return o.runner().Run(ctx)
	}
	o.MayHaveRun = true
	switch {
	case report.Complete:
		return o.judge(ctx, report, reportedStatus{}, nil)
	case over:
		return o.lost("the shell that watched it was killed")
	case sh.err != nil:
		return o.cutOff(ctx, sh.err)
	}
	return o.judge(ctx, report, sh.reported, flushErr)
}

// A shell is an open exec that runs the commands of a [Session], one at a time.
type shell struct {
	*scripts.Shell
	*backgroundExec
	container lookup.ContainerInstance
	podIsGone atomic.Bool
}

// openShell returns a shell that is ready, and that outlasts ctx. After an error no command has run.
func (c *Client) openShell(ctx context.Context, in lookup.ContainerInstance) (*shell, error) {
	sh := &shell{Shell: scripts.NewShell(), container: in}
	forget := c.shells.add(sh)
	// It needs no real heartbeat: it reads all of its input at once, so nothing holds up the pings.
	streams := wire.Streams{Stdin: sh.Stdin, Stdout: sh.Stdout, Stderr: sh.Stderr, Heartbeat: true}
	sh.backgroundExec = c.execInBackground(ctx, in, sh.Argv, streams, func() {
		sh.End()
		forget()
	})
	var err error
	select {
	case <-sh.Greeting.Over():
		return sh, nil
	case <-sh.ended:
		err = sh.whyNoGreeting(ctx)
	case <-ctx.Done():
		err = fault.Interrupted(ctx, "opening a session in %s", in)
	case <-time.After(c.api.Timing.Request):
		err = fault.New(fault.Unavailable, "the shell in %s did not answer for %s", in, c.api.Timing.Request)
	}
	sh.close()
	return nil, err
}

func (sh *shell) whyNoGreeting(ctx context.Context) error {
	report, _ := sh.Greeting.Close() // it has no output to pass on
	switch {
	case report.Refusal == scripts.NoCat:
		return MissingTool("cat")
	case sh.err != nil && !sh.connected:
		return sh.err
	case sh.err != nil:
		return fault.New(fault.Unavailable, "cannot open a session in %s: %w", sh.container, sh.err)
	case sh.reported.lacksShell(report.Preamble):
		return MissingTool("sh")
	}
	return fault.New(fault.Unavailable, "the shell in %s ended at once, and the server says %s%s",
		sh.container, sh.reported, termtext.Detail(report.Preamble)).
		WithHint("if the container has no sh and a proxy hides that, use %s", caller.DebugSession(ctx))
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// openShells lets a shell learn, with no request of its own, when any call of the client finds its pod gone or
// replaced. Its connection does not show that, because a container can outlive its pod's forced deletion.
type openShells struct {
	mu    sync.Mutex
	byPod map[types.NamespacedName][]*shell
}

// add keeps a shell up to date until remove is called.
func (o *openShells) add(sh *shell) (remove func()) {
	pod := types.NamespacedName{Namespace: sh.container.Namespace, Name: sh.container.Pod}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byPod == nil {
		o.byPod = map[types.NamespacedName][]*shell{}
	}
	o.byPod[pod] = append(o.byPod[pod], sh)
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.byPod[pod] = slices.DeleteFunc(o.byPod[pod], func(other *shell) bool { return other == sh })
		if len(o.byPod[pod]) == 0 {
			delete(o.byPod, pod)
		}
	}
}

// notePod takes in which pod has a name, or with an empty UID that none has.
func (o *openShells) notePod(name types.NamespacedName, uid types.UID) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, sh := range o.byPod[name] {
		if sh.container.PodUID != uid {
			sh.podIsGone.Store(true)
		}
	}
}
