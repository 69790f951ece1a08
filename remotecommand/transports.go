package remotecommand

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/httpstream" //nolint:staticcheck // the one that client-go's upgraders return
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/client-go/util/exec"

	"github.com/kstar-run/kstar/internal/cluster/wire"
)

// A constructor makes one of client-go's executors.
type constructor func(spdy.Upgrader, *url.URL) (Executor, error)

// onTransports returns an executor whose connections are made by those that clientGo returns.
func onTransports(upgrader spdy.Upgrader, u *url.URL, clientGo constructor) (Executor, error) {
	request, isExec := parseExec(u)
	if !isExec {
		return clientGo(upgrader, u)
	}
	carrier := func(ctx context.Context, argv []string, streams wire.Streams) (code int, upgraded bool, _ error) {
		watched, target := &watchedUpgrader{Upgrader: upgrader}, withCommand(u, argv, streams)
		carrying, err := clientGo(watched, target)
		if err == nil {
			code, err = carry(ctx, carrying, streams)
		}
		if err != nil && strings.Contains(err.Error(), target.RawQuery) { // which has the command line, and the wrapper
			err = errors.New(strings.ReplaceAll(err.Error(), "?"+target.RawQuery, ""))
		}
		return code, watched.upgraded.Load(), err
	}
	unused := &rest.Config{Host: request.server}
	return &executor{config: unused, request: request, server: newServer(), carrier: carrier}, nil
}

// A watchedUpgrader notes that a request has been upgraded. Over SPDY no command can start before that.
type watchedUpgrader struct {
	spdy.Upgrader
	upgraded atomic.Bool
}

func (u *watchedUpgrader) NewConnection(resp *http.Response) (httpstream.Connection, error) {
	conn, err := u.Upgrader.NewConnection(resp)
	u.upgraded.Store(err == nil)
	return conn, err
}

func withCommand(u *url.URL, argv []string, streams wire.Streams) *url.URL {
	changed, query := *u, u.Query()
	query["command"] = argv
	query.Set("stdin", strconv.FormatBool(streams.Stdin != nil))
	query.Set("stdout", "true")
	query.Set("stderr", strconv.FormatBool(streams.Terminal == nil))
	changed.RawQuery = query.Encode()
	return &changed
}

func carry(ctx context.Context, carrying Executor, streams wire.Streams) (exitCode int, _ error) {
	ctx, stop := context.WithCancelCause(ctx)
	gate := &outputGate{stopped: ctx.Done(), stop: stop}
	defer gate.close()
	options := StreamOptions{
		Stdout: gatedWriter{outputGate: gate, to: streams.Stdout}, Stderr: gatedWriter{outputGate: gate, to: streams.Stderr},
	}
	if streams.Stdin != nil {
		options.Stdin = stoppingReader{Reader: streams.Stdin, stop: stop}
	}
	if terminal := streams.Terminal; terminal != nil {
		options.Tty, options.Stderr = true, nil
		if terminal.Resize != nil {
			sizes := sizeQueue{sizes: make(chan TerminalSize), done: ctx.Done()}
			options.TerminalSizeQueue = sizes
			terminal.Resize(ctx, sizes.send)
		}
	}
	err := carrying.StreamWithContext(ctx, options)
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	if exit, exited := errors.AsType[exec.CodeExitError](err); exited {
		return exit.Code, nil
	}
	return 0, err
}

// An outputGate makes up for client-go, which writes both outputs at once, goes on after its call has returned,
// and only logs a write that fails. It lets nothing through once the call has been stopped. The wrapper then kills its
// command, and the report of that is not the command's own outcome.
type outputGate struct {
	stopped <-chan struct{}
	stop    context.CancelCauseFunc
	mu      sync.Mutex
}

// close stops the call, and waits for a write that is under way.
func (g *outputGate) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stop(nil)
}

type gatedWriter struct {
	*outputGate
	to io.Writer
}

func (w gatedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	select {
	case <-w.stopped:
		return 0, io.ErrClosedPipe
	default:
	}
	n, err := w.to.Write(p)
	if err != nil {
		w.stop(err)
	}
	return n, err
}

// A stoppingReader ends the call when it fails, which client-go would take for the end of the input.
type stoppingReader struct {
	io.Reader
	stop context.CancelCauseFunc
}

func (r stoppingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && err != io.EOF {
		r.stop(err)
	}
	return n, err
}

type sizeQueue struct {
	sizes chan TerminalSize
	done  <-chan struct{}
}

func (q sizeQueue) send(width, height uint16) {
	select {
	case q.sizes <- TerminalSize{Width: width, Height: height}:
	case <-q.done:
	}
}

func (q sizeQueue) Next() *TerminalSize {
	select {
	case size := <-q.sizes:
		return &size
	case <-q.done:
		return nil
	}
}
