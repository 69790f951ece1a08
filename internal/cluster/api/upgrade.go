package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run/caller"
)

// Dial upgrades an exec or a port-forward request to a stream. The error wraps [wire.ErrMayHaveStarted] if a command
// may have started, and otherwise has a kind. It wraps a [*wire.Refusal] if the server has said no.
func (c *Client) Dial(ctx context.Context, r Request, options wire.DialOptions) (*wire.Conn, error) {
	built, err := c.build(ctx, r)
	if err != nil {
		return nil, err
	}
	dial := func(ctx context.Context) (*wire.Conn, error) { return c.streams.Dial(r.in(ctx), built.URL(), options) }
	conn, err := retryIfThrottled(ctx, c, dial)
	if refusal, ok := errors.AsType[*wire.Refusal](err); ok && refusal.Code == http.StatusUnauthorized && c.hasPlugin() {
		conn, err = dial(ctx) // with the token that the plugin has just fetched
	}
	if err == nil || r.Subresource != "portforward" && errors.Is(err, wire.ErrMayHaveStarted) {
		return conn, err
	}
	if refusal, ok := errors.AsType[*wire.Refusal](err); ok && ctx.Err() == nil {
		return nil, c.upgradeRefused(ctx, r, refusal)
	}
	return nil, c.Classify(ctx, err)
}

// longQuery is where the limits of common proxies begin.
const longQuery = 8 << 10

func (c *Client) upgradeRefused(ctx context.Context, r Request, refusal *wire.Refusal) error {
	what := map[string]string{"exec": "exec", "attach": "attaching", "portforward": "the forward"}[r.Subresource]
	failure := Refused(refusal.Code, fmt.Errorf("%s was refused: %w", what, refusal))
	switch {
	case failure.Kind() == fault.Limit:
		return failure.WithHint("the command line is sent in the URL, which a server on the way finds too long: " +
			"pass large data on stdin")
	case !refusal.FromCluster && refusal.Code == http.StatusBadRequest && len(r.Query.Encode()) > longQuery:
		return failure.WithKind(fault.Limit).WithHint("the command line takes %d bytes of the URL, and a proxy such as "+
			"HAProxy answers 400 if that is too long: pass large data on stdin", len(r.Query.Encode()))
	case !refusal.FromCluster && refusal.Code != http.StatusUnauthorized:
		return failure.WithKind(fault.Unavailable).WithHint("%s", c.proxyHint(ctx, r, refusal))
	case failure.Kind() == fault.NotFound, strings.Contains(refusal.Message, "is not valid for pod"),
		strings.Contains(refusal.Message, "does not have a host assigned"):
		// The pod and its container were there a moment ago. A 404 can also mean that the node is
		// gone, or that the kubelet has not caught up; if the pod is gone, the next try will say so.
		return failure.WithKind(fault.Unavailable)
	}
	return failure
}

// proxyHint returns the remedy for a refusal that has not come from the API server.
func (c *Client) proxyHint(ctx context.Context, r Request, refusal *wire.Refusal) string {
	const firstWithV5 = 30
	if refusal.WebSocketV5 && refusal.Code == http.StatusForbidden { // as a container runtime answers v5
		if minor, err := c.MinorVersion(ctx, r.Namespace); err == nil && minor < firstWithV5 {
			return fmt.Sprintf("this call needs stdin, which Kubernetes 1.%d does not take over WebSocket: "+
				"use SPDY, or turn on the API server's feature gate TranslateStreamCloseWebsocketRequests", minor)
		}
	}
	if c.options.Transport != wire.Auto {
		return fmt.Sprintf("only %s was tried, which a proxy before the API server must let through: "+
			"%s tries both protocols",
			c.options.Transport, caller.Words{Go: "TransportAuto", Script: "--transport auto"}.For(ctx))
	}
	return "a proxy before the API server must let SPDY or WebSocket upgrades through"
}

// ExpectDial begins to connect for a [Client.Dial] that is about to come. A server without TLS is on this
// machine, or simulated, so that would gain nothing.
func (c *Client) ExpectDial() {
	if c.server.Scheme == "https" {
		c.streams.Expect(c.server)
	}
}

// MayAskEarly reports whether a request for an exec may be sent before its pod has been looked up.
// The audit log and a host's hook must have the pod's UID before any such request.
func (c *Client) MayAskEarly(ctx context.Context) bool {
	return c.server.Scheme == "https" && !effect.IsWatched(ctx, c.Policy)
}

// Prefetch begins the upgrade for a [Client.Dial] that is likely to come, or returns nil if it may not.
func (c *Client) Prefetch(ctx context.Context, r Request) *wire.Prefetched {
	if !c.MayAskEarly(ctx) {
		return nil
	}
	r.Harmless = true // it starts nothing
	built, err := c.build(ctx, r)
	if err != nil {
		return nil // Dial will report it
	}
	return c.streams.Prefetch(r.in(ctx), built.URL())
}
