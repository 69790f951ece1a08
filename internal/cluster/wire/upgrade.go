package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/remotecommand"
)

// errHidden is for a wrapper that drops a request's context, or sends it by another transport and wraps the answer.
var errHidden = errors.New("the config's WrapTransport hides the upgraded connection")

// An upgrade is one request to switch protocols. It is an [http.RoundTripper], so that the
// WebSocket library's handshake takes the same path as SPDY's.
type upgrade struct {
	dialer    *Dialer
	spare     *spare                   // nil unless the request is to go over one
	connected atomic.Pointer[net.Conn] // set once the request may have left this machine
	socket    *socket                  // set by a 101
	err       error                    // why there was no 101; unlike http.Client's errors, it holds no URL
}

func (u *upgrade) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := u.throughWrappers(req)
	switch {
	case err != nil:
		u.err = err
	case resp.StatusCode != http.StatusSwitchingProtocols:
		refusal := readRefusal(resp, u.dialer.pingAfter)
		refusal.WebSocketV5 = req.Header.Get("Sec-WebSocket-Protocol") == remotecommand.StreamProtocolV5Name
		u.err = refusal
	case u.socket == nil:
		resp.Body.Close()
		u.err = errHidden
	default:
		resp.Body.Close() // a wrapper may be waiting for that
		resp.Body = u.socket
		return resp, nil
	}
	if u.socket != nil {
		u.socket.Close()
	}
	return nil, u.err
}

// upgradeKey leads from the context of a request to its upgrade.
type upgradeKey struct{}

func (u *upgrade) throughWrappers(req *http.Request) (*http.Response, error) {
	ctx := httptrace.WithClientTrace(context.WithValue(req.Context(), upgradeKey{}, u), &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) { u.connected.Store(&info.Conn) },
	})
	resp, err := u.dialer.transport.RoundTrip(req.WithContext(ctx))
	if err == nil && u.socket == nil { // a wrapper may have sent it by a transport of its own
		u.takeSocket(resp)
	}
	return resp, err
}

// takeSocket takes the connection out of an answer that has upgraded it.
func (u *upgrade) takeSocket(resp *http.Response) {
	body, writable := resp.Body.(io.ReadWriter)
	if conn := u.connected.Load(); resp.StatusCode == http.StatusSwitchingProtocols && writable && conn != nil {
		u.socket, resp.Body = newSocket(body, *conn, u.dialer.pingAfter), http.NoBody
	}
}

// beneathWrappers is the transport on which a config's wrappers stand. As in client-go, they see the answer to an
// upgrade without a body, so they may wrap or read that as they like.
type beneathWrappers struct{ fresh http.RoundTripper }

func (b beneathWrappers) RoundTrip(req *http.Request) (*http.Response, error) {
	u, isUpgrade := req.Context().Value(upgradeKey{}).(*upgrade)
	if !isUpgrade {
		return b.fresh.RoundTrip(req)
	}
	connection := b.fresh
	if u.spare != nil {
		connection = u.spare.conn
		u.connected.Store(&u.spare.raw)
	}
	resp, err := connection.RoundTrip(req)
	if err == nil {
		u.takeSocket(resp)
	}
	return resp, err
}

// startingFailure returns the error for a failed upgrade that would itself have started the command.
func (u *upgrade) startingFailure(handshakeErr error) error {
	if u.socket != nil || errors.Is(u.err, errHidden) {
		return fmt.Errorf("%w: %w", ErrMayHaveStarted, cmp.Or(u.err, handshakeErr))
	}
	if u.err == nil {
		return handshakeErr
	}
	refusal, refused := errors.AsType[*Refusal](u.err)
	if u.connected.Load() == nil || refused && !refusal.mayHavePassedOn() {
		return u.err
	}
	return fmt.Errorf("%w: %w", ErrMayHaveStarted, u.err)
}
