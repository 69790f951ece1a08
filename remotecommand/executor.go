package remotecommand

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/exec"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/command"
	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/capture"
)

type executor struct {
	config  *rest.Config
	request execRequest
	server  *server
	carrier command.Carrier // nil unless the transports are the caller's

	first atomic.Pointer[api.Client] // for the first command, until that takes it
}

func newExecutor(config *rest.Config, request execRequest) (Executor, error) {
	e := &executor{config: rest.CopyConfig(config), request: request, server: serverFor(config, request)}
	e.config.Host = request.server
	if config.WrapTransport != nil {
		e.config.WrapTransport = keepingContext(config.WrapTransport)
	}
	e.config.Wrap(api.Layer(request.sendWithOtherParameters))
	client, err := e.newClient() // client-go refuses a bad config here too
	if err != nil {
		return nil, err
	}
	e.first.Store(client)
	return e, nil
}

// keepingContext gives a request back the context that wrap has dropped, as client-go's executors work without it and
// kstar's do not. Like those, it calls wrap for each request.
func keepingContext(wrap transport.WrapperFunc) transport.WrapperFunc {
	return api.Layer(func(given *http.Request, next http.RoundTripper) (*http.Response, error) {
		restoring := api.Layer(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
			if _, isKept := api.RequestOf(req.Context()); !isKept {
				req = req.WithContext(given.Context())
			}
			return next.RoundTrip(req)
		})
		return wrap(restoring(next)).RoundTrip(given)
	})
}

// newClient returns a client for one command, as an executor has no Close that could end a lasting one.
// A client opens nothing until it is used.
func (e *executor) newClient() (*api.Client, error) {
	if client := e.first.Swap(nil); client != nil {
		return client, nil
	}
	return api.New(e.config, api.Options{ShortLived: true, RequestTimeout: maxPodLookup, Refused: &e.server.refused})
}

func (e *executor) Stream(options StreamOptions) error {
	return e.StreamWithContext(context.Background(), options)
}

func (e *executor) StreamWithContext(ctx context.Context, options StreamOptions) error {
	client, err := e.newClient()
	if err != nil {
		return e.notStarted(ctx, err)
	}
	defer client.Close()
	returned := make(blockedReader)
	defer close(returned)
	if e.request.terminal && options.Stdin != nil { // containerd answers the end of that by dropping the output
		options.Stdin = io.MultiReader(options.Stdin, returned)
	}
	in, request := e.request.container, e.request.withStreams(options)
	request.Carrier = e.carrier
	var lookupErr error
	switch {
	case trustsStatus(ctx):
		request.Verify = command.VerifyNever
	case e.carrier != nil:
		request.Verify = command.VerifyAlways
	default:
		var pod knownPod
		pod, lookupErr = e.server.podOf(ctx, client, e.config.Impersonate, in)
		request.NodeIsUnknown, in.MaybeVirtualNode, in.OnWindows = pod.isHidden, pod.maybeVirtualNode, pod.onWindows
		if lookupErr != nil {
			request.Verify = command.VerifyAlways
		}
	}
	commands := command.NewClient(client, command.VerifyAuto)
	commands.ShareRelaySearch(&e.server.relayed)

	result, err := commands.ExecIn(ctx, in, request)
	_, cannotBeVerified := errors.AsType[command.MissingTool](err)
	switch {
	case err == nil:
		return nil
	case result == nil && cannotBeVerified && lookupErr != nil: // another try may find that it need not be
		return e.notStarted(ctx, lookupErr)
	case result == nil:
		return e.notStarted(ctx, err)
	case fault.Is(err, fault.Exit):
		return exec.CodeExitError{
			Err: fmt.Errorf("command terminated with exit code %d", result.ExitCode), Code: result.ExitCode,
		}
	case ctx.Err() != nil:
		return ctx.Err() // programs compare it with ==
	}
	return outcomeUnknown(err)
}

// A blockedReader gives nothing, and ends when it is closed.
type blockedReader chan struct{}

func (r blockedReader) Read([]byte) (int, error) {
	<-r
	return 0, io.EOF
}

// withStreams returns the command, joined to those of the streams that its URL asks for.
func (r execRequest) withStreams(options StreamOptions) command.Request {
	request := command.Request{Command: r.argv, Output: capture.Options{Stdout: io.Discard, Stderr: io.Discard}}
	if r.stdin {
		request.Stdin = options.Stdin
	}
	if r.stdout && options.Stdout != nil {
		request.Output.Stdout = options.Stdout
	}
	if r.stderr && options.Stderr != nil {
		request.Output.Stderr = options.Stderr
	}
	if r.terminal {
		request.Terminal = terminalOf(options.TerminalSizeQueue)
	}
	return request
}

func terminalOf(queue TerminalSizeQueue) *wire.Terminal {
	if queue == nil {
		return &wire.Terminal{}
	}
	return &wire.Terminal{Resize: func(ctx context.Context, send func(width, height uint16)) {
		go func() { // Next cannot be called off, so this is not waited for
			for size := queue.Next(); size != nil && ctx.Err() == nil; size = queue.Next() {
				send(size.Width, size.Height)
			}
		}()
	}}
}
