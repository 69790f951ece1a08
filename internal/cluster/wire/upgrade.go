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
	"k8s.io/client-go/transport"
)

// errHidden is for a wrapper that does not use the transport which it is given, and changes the answer's body too.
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

// throughWrappers sends the request through the config's wrappers. As in client-go, they stand on a transport that
// serves only this upgrade, and see an answer with no body. So they may do what they like to it, and to the context.
func (u *upgrade) throughWrappers(req *http.Request) (*http.Response, error) {
	var connection http.RoundTripper = u.dialer.spares.fresh
	if u.spare != nil {
		connection = u.spare.conn
		u.connected.Store(&u.spare.raw)
	}
	wrappers, err := transport.HTTPWrappersForConfig(u.dialer.config, socketTaker{u, connection})
	if err != nil {
		return nil, err
	}
	return socketTaker{u, wrappers}.RoundTrip(req) // for a wrapper that sends it by a transport of its own
}

// A socketTaker takes the upgraded connection out of an answer, and gives it to its upgrade.
type socketTaker struct {
	upgrade *upgrade
	next    http.RoundTripper
}

func (t socketTaker) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t socketTaker) RoundTrip(req *http.Request) (*http.Response, error) {
	u := t.upgrade
	resp, err := t.next.RoundTrip(req.WithContext(u.notingConnection(req.Context())))
	if err != nil || resp.StatusCode != http.StatusSwitchingProtocols || u.socket != nil {
		return resp, err
	}
	body, writable := resp.Body.(io.ReadWriter)
	if conn := u.connected.Load(); writable && conn != nil {
		u.socket, resp.Body = newSocket(body, *conn, u.dialer.pingAfter), http.NoBody
	}
	return resp, nil
}

func (u *upgrade) notingConnection(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) { u.connected.Store(&info.Conn) },
	})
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
