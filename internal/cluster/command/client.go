package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/utils/lru"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/memo"
	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/kube/status"
	"github.com/kstar-run/kstar/internal/local/capture"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/run/caller"
)

// A Client runs commands in one cluster. It is safe for concurrent use.
type Client struct {
	api    *api.Client
	verify Verify // for the requests that set none

	relayed      *memo.Memo[bool] // whether a relay stands before the API server
	virtualNodes sync.Map         // for the name of each node that may be virtual, a *memo.Memo of the reason to verify
	lastFound    *lru.Cache       // the [lookup.ContainerInstance] to which each [targetKey] has led last
	shells       openShells
}

// NewClient returns a Client whose requests go through requests, which tells it from then on of the pods that it sees.
func NewClient(requests *api.Client, verify Verify) *Client {
	const rememberedTargets = 4096
	c := &Client{api: requests, verify: verify, relayed: new(memo.Memo[bool]), lastFound: lru.New(rememberedTargets)}
	requests.OnPodSeen = c.shells.notePod
	return c
}

// ShareRelaySearch lets the clients for one server search for a relay only once. It is called before any command.
func (c *Client) ShareRelaySearch(relayed *memo.Memo[bool]) { c.relayed = relayed }

// Exec runs a command at most once, and returns when it has ended. Its results are those of [Run].
func (c *Client) Exec(ctx context.Context, request Request) (*Result, error) {
	result, _, err := c.ExecLocated(ctx, request)
	return result, err
}

// ExecLocated is [Client.Exec] for a caller that goes on with the same pod. If there is a Result, the target means
// the pod in which the command has run, and no other that takes its name.
func (c *Client) ExecLocated(ctx context.Context, request Request) (*Result, lookup.Target, error) {
	e, err := c.newExecution(ctx, request, "exec")
	if err != nil {
		return nil, lookup.Target{}, err
	}
	result, err := e.run(ctx, e.runner())
	return result, e.Container.Target(), err
}

// ExecIn is [Client.Exec] in a container that the caller knows, so that no right to read pods is needed. The request
// is not resumable. A program that calls only this links neither spools nor the lookup of pods.
func (c *Client) ExecIn(ctx context.Context, in lookup.ContainerInstance, request Request) (*Result, error) {
	request.Target = in.Target()
	e, err := c.newExecutionWithoutLookup(ctx, request, "exec")
	if err != nil {
		return nil, err
	}
	e.find = func(context.Context, []string, wire.Streams) (lookup.ContainerInstance, error) { return in, nil }
	return e.run(ctx, e.runnerWithoutSpool())
}

// An execution is a call that is served by exec requests. This package's runners are built on it.
type execution struct {
	*Call
	client *Client
	// find returns the container, and may meanwhile prepare the request for argv, which is nil if it is not known yet.
	find       func(ctx context.Context, argv []string, streams wire.Streams) (lookup.ContainerInstance, error)
	prefetched *wire.Prefetched
	endExpect  func() // set if find has called [effect.Expect]
	onHangUp   scripts.HangUp
	// reasonToVerify is why something other than the container runtime may write the exec's status, once that is known.
	reasonToVerify string
}

func (c *Client) newExecution(ctx context.Context, request Request, action string) (*execution, error) {
	e, err := c.newExecutionWithoutLookup(ctx, request, action)
	if err != nil {
		return nil, err
	}
	e.find = e.findAndPrefetch
	e.Action.Identify = func(ctx context.Context) string { return c.api.UIDOf(ctx, e.Container.PodLocation()) }
	return e, nil
}

func (c *Client) newExecutionWithoutLookup(ctx context.Context, request Request, action string) (*execution, error) {
	request.Verify = cmp.Or(request.Verify, c.verify)
	if err := request.validate(); err != nil {
		return nil, err
	}
	e := &execution{Call: request.newCall(ctx, action), client: c, onHangUp: scripts.DrainOutput}
	if run.From(ctx).ForStream {
		e.onHangUp = scripts.CloseOutput
	}
	return e, nil
}

func (e *execution) run(ctx context.Context, runner Runner) (*Result, error) {
	defer func() {
		e.prefetched.Close()
		if e.endExpect != nil {
			e.endExpect()
		}
	}()
	return Run(ctx, e.client.api, e.Call, runner)
}

// runner chooses how a command runs that has no session.
func (e *execution) runner() Runner {
	if e.Request.Resumable {
		return e.newResumable()
	}
	return e.runnerWithoutSpool()
}

func (e *execution) runnerWithoutSpool() Runner {
	r := &e.Request
	switch relayed := e.client.relayed.Peek(); {
	case r.Verify == VerifyNever && !r.needsWrapper():
		return &direct{execution: e}
	case r.needsWrapper(), relayed != nil && *relayed, r.Terminal == nil && (r.Script != "" || r.Stdin != nil):
		return e.newWrapped()
	case e.onHangUp == scripts.CloseOutput && r.checkWrappable() == nil: // only the wrapper can pass a hang-up on
		return e.newWrapped()
	case r.NodeIsUnknown && r.checkWrappable() == nil:
		return e.newWrapped()
	}
	return &probing{execution: e}
}

// attempt makes one exec request for the call. Of a call's attempts, only one can run the command.
func (e *execution) attempt(
	ctx context.Context, argv []string, streams wire.Streams,
) (reported reportedStatus, err error) {
	if carrier := e.Request.Carrier; carrier != nil {
		reported, e.MayHaveRun, err = carrier.exec(ctx, argv, streams)
	} else {
		reported, e.MayHaveRun, err = e.client.exec(ctx, e.Container, argv, streams, e.prefetched)
	}
	if err != nil && e.MayHaveRun {
		err = e.cutOff(ctx, err)
	}
	return reported, err
}

// cutOff returns the error for an end of the connection that has left the outcome unknown.
func (e *execution) cutOff(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return fault.Interrupted(ctx, "waiting for %s, which may still be running", e)
	case fault.Is(err, fault.Limit):
		return fault.New(fault.Limit, "%s: %w, and it may still be running", e, err).
			WithHint("%s", capture.BeyondLimit(ctx, err))
	}
	if ended, ok := errors.AsType[wire.NoStatusError](err); ok && ended.Transport == wire.SPDY {
		return e.lost("%w", err).WithHint("%s. If this keeps happening, a proxy such as Tailscale's session "+
			"recorder may be dropping SPDY frames: try %s", lookFirst,
			caller.Words{Go: "TransportWebSocket", Script: "--transport websocket"}.For(ctx))
	}
	return e.lost("%w", err)
}

const lookFirst = "it may have run, and may still be running: look before you run it again"

func (e *execution) lost(format string, args ...any) *fault.Error {
	return fault.New(fault.Lost, "the outcome of %s is unknown: %w", e, fmt.Errorf(format, args...)).WithHint(lookFirst)
}

func execRequest(in lookup.ContainerInstance, argv []string, streams wire.Streams) api.Request {
	r := in.StreamRequest("exec", streams)
	r.Query["command"] = argv
	return r
}

// exec makes one exec request, and returns what the server reports of it. An error has a kind if nothing has run.
func (c *Client) exec(
	ctx context.Context, in lookup.ContainerInstance, argv []string, streams wire.Streams, prefetched *wire.Prefetched,
) (_ reportedStatus, mayHaveRun bool, _ error) {
	// Only kstar's scripts have a heartbeat, and they prove the outcome themselves.
	options := wire.DialOptions{
		Prefetched: prefetched, Unverified: !streams.Heartbeat, StdinStaysOpen: streams.StdinStaysOpen,
	}
	conn, err := c.api.Dial(ctx, execRequest(in, argv, streams), options)
	if streams.Heartbeat && isDeniedByAdmission(err) {
		err = scriptDenied(ctx, err)
	}
	if err != nil {
		return reportedStatus{}, errors.Is(err, wire.ErrMayHaveStarted), cmp.Or(in.NotStarted(err.Error()), err)
	}
	end, err := conn.Run(ctx, streams)
	if errors.Is(err, wire.ErrSilent) {
		c.api.DropIdleConnections()
	}
	if err != nil {
		return reportedStatus{}, true, err
	}
	// A relay upgrades before it asks the node. A status with an exit code quotes the command, which may have any words.
	if err := in.NotStarted(end.Message); err != nil && exitCodeIn(end) == status.UnknownCode {
		return reportedStatus{}, false, err
	}
	// A container runtime leaves the status's kind out. A relay that encodes it with apimachinery does not.
	if end.Kind != "" && !conn.Translated {
		c.relayed.Set(new(true))
	}
	return reportedStatus{
		code: exitCodeIn(end), message: end.Message, relayed: conn.Translated || end.Kind != "", onWindows: in.OnWindows,
	}, true, nil
}

// A targetKey identifies a container by the names that the caller used.
type targetKey struct{ namespace, target, container string }

// findAndPrefetch is findContainer, but saves round trips: while the pod is looked up, it connects, and begins
// the upgrade for argv to the container that the same names led to last time. That starts nothing, and is used
// only if the lookup finds the very same instance. So no result depends on it. Beside that upgrade, the run's lock
// notes that a step has begun.
func (e *execution) findAndPrefetch(
	ctx context.Context, argv []string, streams wire.Streams,
) (lookup.ContainerInstance, error) {
	c, r := e.client, &e.Request
	c.api.ExpectDial()
	namespace := c.api.Scope(ctx, kinds.Pods, r.Target.Namespace)
	key := targetKey{namespace: namespace, target: r.Target.Name, container: r.Container}
	last, _ := c.lastFound.Get(key)
	guess, known := last.(lookup.ContainerInstance)
	if known && argv != nil {
		e.prefetched = c.api.Prefetch(ctx, execRequest(guess, argv, streams))
	}
	if e.prefetched != nil {
		e.endExpect = effect.Expect(ctx, &e.Action)
	}
	found, err := r.findContainer(ctx, c.api)
	if err != nil {
		c.lastFound.Remove(key)
	} else {
		c.lastFound.Add(key, found)
	}
	if err != nil || found != guess {
		e.prefetched.Close()
	}
	return found, err
}

// A backgroundExec is the exec of a script that answers requests, such as a session's shell.
type backgroundExec struct {
	stop context.CancelFunc

	ended     chan struct{} // closed when the rest is set, to the results of [Client.exec]
	reported  reportedStatus
	connected bool
	err       error
}

// execInBackground starts an exec that outlasts ctx, and calls atEnd when that has ended.
func (c *Client) execInBackground(
	ctx context.Context, in lookup.ContainerInstance, argv []string, streams wire.Streams, atEnd func(),
) *backgroundExec {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	b := &backgroundExec{stop: stop, ended: make(chan struct{})}
	go func() {
		defer stop()
		defer close(b.ended)
		defer atEnd()
		b.reported, b.connected, b.err = c.exec(ctx, in, argv, streams, nil)
	}()
	return b
}

// close hangs up, and waits for the end of the connection. A shell ends once its command has.
func (b *backgroundExec) close() {
	b.stop()
	<-b.ended
}
