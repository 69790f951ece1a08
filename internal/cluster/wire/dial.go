// Package wire speaks the wire protocols of the exec and port-forward APIs.
//
// It exists because client-go's executor takes a status stream that ends empty for success.
// Here a command has an outcome only if its status arrived. SPDY is tried first, because its
// status is always the container runtime's. WebSocket serves where SPDY is refused, or if it is asked for.
package wire

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"time"

	"k8s.io/client-go/rest"
)

// ErrMayHaveStarted marks a failed dial that the server may have taken as the order to start.
// After any other error from [Dialer.Dial] nothing has run.
var ErrMayHaveStarted = errors.New("the request was sent and not answered")

// A Dialer opens exec connections to one API server. It is safe for concurrent use.
type Dialer struct {
	transport http.RoundTripper // the config's wrappers, on beneathWrappers
	spares    *spares
	pingAfter time.Duration
	chosen    Transport
	refused   *RefusedTransport
}

// NewDialer returns a Dialer with the credentials, TLS settings, proxy and Dial of config, which must be set.
// A connection that has been silent for pingAfter is pinged, and given up after three times that.
// refused may be nil, or be shared with other Dialers for the same server.
func NewDialer(
	config *rest.Config, chosen Transport, refused *RefusedTransport, pingAfter time.Duration,
) (*Dialer, error) {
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
		DisableCompression:    true,
		// net/http repeats a GET that fails on a reused connection, and that GET starts a command.
		DisableKeepAlives: true,
	})
	transport, err := rest.HTTPWrappersForConfig(config, beneathWrappers{spares.fresh})
	if err != nil {
		return nil, err
	}
	refused = cmp.Or(refused, new(RefusedTransport))
	return &Dialer{transport: transport, spares: spares, pingAfter: pingAfter, chosen: chosen, refused: refused}, nil
}

// ForRequests returns a transport for ordinary requests, which makes a connection for each.
func (d *Dialer) ForRequests() http.RoundTripper { return d.transport }

// Expect begins to connect for a Dial that is about to come.
func (d *Dialer) Expect(server *url.URL) {
	if d.beginsWithSPDY(server) {
		d.spares.expect(server)
	}
}

// Close ends what Expect has begun.
func (d *Dialer) Close() { d.spares.close() }
