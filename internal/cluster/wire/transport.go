package wire

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
)

// A Transport is a protocol that carries the streams. Package core documents the values.
type Transport string

// The values of [Transport].
const (
	Auto      Transport = "auto"
	SPDY      Transport = "spdy"
	WebSocket Transport = "websocket"
)

// A RefusedTransport remembers the Transport that a proxy has refused while it let the other through.
type RefusedTransport struct{ transport atomic.Value }

// DialOptions are what a caller knows of a dial beside its URL.
type DialOptions struct {
	// Prefetched, if not nil, is used if it is for the same URL and still fresh.
	Prefetched *Prefetched
	// Unverified is whether the status will be the only proof of the outcome.
	// With stdin, only SPDY then gives one that can be believed.
	Unverified bool
	// StdinStaysOpen is whether stdin will end only with the connection, so that WebSocket v4 can carry it.
	StdinStaysOpen bool
}

// transportsFor returns the protocols to try for u, in order.
func (d *Dialer) transportsFor(u *url.URL, unverified bool) []Transport {
	if d.chosen != Auto {
		return []Transport{d.chosen}
	}
	// Tailscale's session recorder drops SPDY frames that arrive together. It does not look into forwards.
	onTailnet := strings.HasSuffix(strings.TrimSuffix(strings.ToLower(u.Hostname()), "."), ".ts.net")
	needsSPDY := forwardedPort(u) != "" || unverified && closesStdin(u)
	if refused := d.refused.transport.Load(); refused == SPDY || onTailnet && !needsSPDY && refused != WebSocket {
		return []Transport{WebSocket, SPDY}
	}
	return []Transport{SPDY, WebSocket}
}

func (d *Dialer) beginsWithSPDY(u *url.URL) bool { return d.transportsFor(u, false)[0] == SPDY }

// Dial upgrades a request for the exec or port-forward URL u. Over WebSocket that starts the command; over SPDY
// [Conn.Run] does. If the server says no, the error is a [*Refusal].
func (d *Dialer) Dial(ctx context.Context, u *url.URL, options DialOptions) (*Conn, error) {
	transports := d.transportsFor(u, options.Unverified)
	conn, firstErr := d.dialWith(ctx, transports[0], u, options)
	if firstErr == nil || len(transports) == 1 || ctx.Err() != nil || !worthAnotherProtocol(firstErr) {
		return conn, firstErr
	}
	options.Prefetched = nil
	conn, err := d.dialWith(ctx, transports[1], u, options)
	refusal, refused := errors.AsType[*Refusal](firstErr)
	if refused && refusal.byRuleOfAProxy() && (err == nil || fromCluster(err)) {
		d.refused.transport.Store(transports[0])
	}
	if err == nil || errors.Is(err, ErrMayHaveStarted) {
		return conn, err
	}
	spdyErr, webSocketErr := firstErr, err
	if transports[0] == WebSocket {
		spdyErr, webSocketErr = err, firstErr
	}
	if fromCluster(spdyErr) {
		return nil, spdyErr
	}
	return nil, webSocketErr
}

func (d *Dialer) dialWith(ctx context.Context, transport Transport, u *url.URL, options DialOptions) (*Conn, error) {
	if transport == WebSocket {
		options.Prefetched.Close()
		return d.dialWebSocket(ctx, u, closesStdin(u) && !options.StdinStaysOpen)
	}
	conn, err := options.Prefetched.take(u)
	if errors.Is(err, errNotPrefetched) {
		return d.dialSPDY(ctx, u)
	}
	return conn, err
}

// worthAnotherProtocol reports whether the protocol itself may be what failed, and nothing has started.
// That includes a 403, because RBAC sees SPDY as create and WebSocket as get.
func worthAnotherProtocol(err error) bool {
	if errors.Is(err, ErrMayHaveStarted) || errors.Is(err, errHidden) {
		return false
	}
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return !refusal.FromCluster || refusal.Code == http.StatusForbidden
	}
	netErr, ok := errors.AsType[net.Error](err)
	return !ok || !netErr.Timeout()
}
