// Package wire speaks the wire protocols of the exec and port-forward APIs.
//
// It exists because client-go's executor takes a status stream that ends empty for success.
// Here a command has an outcome only if its status arrived. SPDY is tried first, because its
// status is always the container runtime's. WebSocket serves where SPDY is refused, or if it is asked for.
package wire

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/rest"
)

// ErrMayHaveStarted marks a failed dial that the server may have taken as the order to start.
// After any other error from [Dialer.Dial] nothing has run.
var ErrMayHaveStarted = errors.New("the request was sent and not answered")

// A Dialer opens exec connections to one API server. It is safe for concurrent use.
type Dialer struct {
	transport http.RoundTripper
	spares    *spares
	pingAfter time.Duration
	chosen    Transport
	refused   atomic.Value // the Transport that a proxy has refused while it let the other through
}

// NewDialer returns a Dialer with the credentials, TLS settings, proxy and Dial of config, which must be set.
// A connection that has been silent for pingAfter is pinged, and given up after three times that.
func NewDialer(config *rest.Config, chosen Transport, pingAfter time.Duration) (*Dialer, error) {
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, err
	}
	if tlsConfig == nil {
		tlsConfig = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	tlsConfig.NextProtos = []string{"http/1.1"} // HTTP/2 has no Upgrade
	tlsConfig.ClientSessionCache = tls.NewLRUClientSessionCache(0)

	proxy := config.Proxy
	if proxy == nil {
		proxy = http.ProxyFromEnvironment
	}
	spares := newSpares(&http.Transport{
		Proxy:                 proxy,
		DialContext:           config.Dial,
		TLSClientConfig:       tlsConfig,
		TLSHandshakeTimeout:   silentPeriods * pingAfter,
		ResponseHeaderTimeout: silentPeriods * pingAfter,
		// net/http repeats a GET that fails on a reused connection, and that GET starts a command.
		DisableKeepAlives: true,
	})
	transport, err := rest.HTTPWrappersForConfig(config, spares)
	if err != nil {
		return nil, err
	}
	return &Dialer{transport: transport, spares: spares, pingAfter: pingAfter, chosen: chosen}, nil
}

// Expect begins to connect for a Dial that is about to come.
func (d *Dialer) Expect(server *url.URL) {
	if d.beginsWithSPDY(server) {
		d.spares.expect(server)
	}
}

// Close ends what Expect has begun.
func (d *Dialer) Close() { d.spares.close() }

// An upgrade is one request to switch protocols. It is an [http.RoundTripper], so that the
// WebSocket library's handshake takes the same path as SPDY's.
type upgrade struct {
	dialer    *Dialer
	connected atomic.Pointer[net.Conn] // set once the request may have left this machine
	socket    *socket                  // set by a 101
	err       error                    // why there was no 101; unlike http.Client's errors, it holds no URL
}

func (u *upgrade) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) { u.connected.Store(&info.Conn) },
	})
	if s := spareOf(ctx); s != nil {
		u.connected.Store(&s.raw)
	}
	resp, err := u.dialer.transport.RoundTrip(req.WithContext(ctx))
	if err != nil {
		u.err = err
		return nil, err
	}
	body, writable := resp.Body.(io.ReadWriteCloser)
	conn := u.connected.Load()
	if resp.StatusCode != http.StatusSwitchingProtocols || !writable || conn == nil {
		refusal := readRefusal(resp, u.dialer.pingAfter)
		refusal.WebSocketV5 = req.Header.Get("Sec-WebSocket-Protocol") == remotecommand.StreamProtocolV5Name
		u.err = refusal
		return nil, u.err
	}
	u.socket = newSocket(body, *conn, u.dialer.pingAfter)
	resp.Body = u.socket
	return resp, nil
}

// startingFailure returns the error for a failed upgrade that would itself have started the command.
func (u *upgrade) startingFailure(handshakeErr error) error {
	if u.socket != nil {
		return fmt.Errorf("%w: %w", ErrMayHaveStarted, handshakeErr)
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
