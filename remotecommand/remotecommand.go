// Package remotecommand takes the place of k8s.io/client-go/tools/remotecommand. A program changes its import,
//
//	import "github.com/kstar-run/kstar/remotecommand"
//
// and its executors then return nil only for a command that is known to have exited with 0, with all of its
// output. Any other code is client-go's [exec.CodeExitError]. A context that ends while the command runs gives its own
// error, as in client-go. Every other error matches either [ErrNotStarted] or [ErrOutcomeUnknown].
//
// An executor needs no right but that for pods/exec, and leaves nothing running when its call returns, except
// for a Read of Stdin or a Next of the TerminalSizeQueue that is blocked. A URL that is not an exec's, such as
// that of an attach, gets client-go's own executor.
//
// A proxy that ends exec streams itself, or a virtual node, may say that a command has succeeded when it has not.
// So an executor searches once for such a proxy before each server, and reads a pod at most once a minute. If it
// finds either, may not read the pod, or has stdin, the command runs under a small shell script that proves its
// outcome. In a container without sh and cat it runs as it is. Its outcome is then unknown if either was found, and
// otherwise its status is believed. [TrustStatus] turns all of that off.
package remotecommand

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/transport/spdy"
)

// These are client-go's own types, so that values pass between code that has changed its import and code that has not.
type (
	// Executor runs the command that its URL names.
	Executor = remotecommand.Executor
	// StreamOptions are a command's streams.
	StreamOptions = remotecommand.StreamOptions
	// TerminalSize is in characters.
	TerminalSize = remotecommand.TerminalSize
	// TerminalSizeQueue gives each new size of a terminal.
	TerminalSizeQueue = remotecommand.TerminalSizeQueue
	// FallbackExecutor is what [NewFallbackExecutor] returns.
	FallbackExecutor = remotecommand.FallbackExecutor
)

// NewSPDYExecutor returns an executor for a URL. It tries SPDY, and WebSocket where that is refused.
func NewSPDYExecutor(config *rest.Config, method string, u *url.URL) (Executor, error) {
	if request, isExec := parseExec(u); isExec {
		return newExecutor(config, request)
	}
	return remotecommand.NewSPDYExecutor(config, method, u)
}

// NewWebSocketExecutor is [NewSPDYExecutor] for an exec. Only over SPDY does a command with stdin get
// the container runtime's own status, so that comes first here too.
func NewWebSocketExecutor(config *rest.Config, method, url string) (Executor, error) {
	if request, isExec := parseExecText(url); isExec {
		return newExecutor(config, request)
	}
	return remotecommand.NewWebSocketExecutor(config, method, url)
}

// NewWebSocketExecutorForProtocols is [NewWebSocketExecutor] for an exec, and chooses the protocol itself.
func NewWebSocketExecutorForProtocols(config *rest.Config, method, url string, protocols ...string) (Executor, error) {
	if request, isExec := parseExecText(url); isExec {
		return newExecutor(config, request)
	}
	return remotecommand.NewWebSocketExecutorForProtocols(config, method, url, protocols...)
}

// NewFallbackExecutor is client-go's, but never falls back after [ErrOutcomeUnknown] or the end of a context, when
// the command may still be running. This package's executors try the other protocol by themselves.
func NewFallbackExecutor(primary, secondary Executor, shouldFallback func(error) bool) (Executor, error) {
	return remotecommand.NewFallbackExecutor(primary, secondary, func(err error) bool {
		hasEnded := errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
		return !errors.Is(err, ErrOutcomeUnknown) && !hasEnded && shouldFallback(err)
	})
}

// NewSPDYExecutorForTransports returns an executor on transports of the caller's own, which hide the connection.
// So a command is started only if its container has sh and cat for the proof, and a connection that goes silent is
// not noticed.
func NewSPDYExecutorForTransports(
	transport http.RoundTripper, upgrader spdy.Upgrader, method string, u *url.URL,
) (Executor, error) {
	return onTransports(upgrader, u, func(upgrader spdy.Upgrader, u *url.URL) (Executor, error) {
		return remotecommand.NewSPDYExecutorForTransports(transport, upgrader, method, u)
	})
}

// NewSPDYExecutorForProtocols is [NewSPDYExecutorForTransports] with a choice of protocols.
func NewSPDYExecutorForProtocols(
	transport http.RoundTripper, upgrader spdy.Upgrader, method string, u *url.URL, protocols ...string,
) (Executor, error) {
	return onTransports(upgrader, u, func(upgrader spdy.Upgrader, u *url.URL) (Executor, error) {
		return remotecommand.NewSPDYExecutorForProtocols(transport, upgrader, method, u, protocols...)
	})
}

// NewSPDYExecutorRejectRedirects is [NewSPDYExecutorForTransports] that follows no redirect.
func NewSPDYExecutorRejectRedirects(
	transport http.RoundTripper, upgrader spdy.Upgrader, method string, u *url.URL,
) (Executor, error) {
	return onTransports(upgrader, u, func(upgrader spdy.Upgrader, u *url.URL) (Executor, error) {
		return remotecommand.NewSPDYExecutorRejectRedirects(transport, upgrader, method, u)
	})
}
