package api

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/connrotation"

	"github.com/kstar-run/kstar/internal/cluster/wire"
)

// Layer returns the wrapper that has send do something around each request that it passes on to next.
func Layer(send func(req *http.Request, next http.RoundTripper) (*http.Response, error)) transport.WrapperFunc {
	return func(next http.RoundTripper) http.RoundTripper { return &layer{next: next, send: send} }
}

type layer struct {
	next http.RoundTripper
	send func(*http.Request, http.RoundTripper) (*http.Response, error)
}

func (l *layer) RoundTrip(req *http.Request) (*http.Response, error) { return l.send(req, l.next) }
func (l *layer) WrappedRoundTripper() http.RoundTripper              { return l.next }

// setUpTransports makes one transport for requests, and one for the upgrades of exec and port forwarding.
func (c *Client) setUpTransports(config *rest.Config) (err error) {
	dial := config.Dial
	if dial == nil {
		dial = (&net.Dialer{Timeout: 15 * time.Second}).DialContext
	}
	c.connections = connrotation.NewDialer(dial)

	scheme := runtime.NewScheme() // bodies are decoded by kstar; client-go needs only Status
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	c.config = rest.CopyConfig(config)
	c.config.ContentConfig = rest.ContentConfig{
		NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion(),
	}
	c.config.Dial = c.connections.DialContext
	c.config.Timeout = 0 // it would cut watches and logs
	c.config.QPS = cmp.Or(config.QPS, -1)
	c.config.UserAgent = cmp.Or(config.UserAgent, "kstar")
	c.config.WarningHandlerWithContext = warningLogger{c}
	if c.hasPlugin() {
		c.config.Wrap(Layer(loginAwareLimit(c.Timing.Request).send))
	}

	c.streams, err = wire.NewDialer(c.config, c.options.Transport, c.options.Refused, c.Timing.Ping)
	if err != nil {
		return err
	}
	requests := c.streams.ForRequests()
	if !c.options.ShortLived {
		requests, err = c.lastingTransport()
		if err != nil {
			return err
		}
	}
	if c.hasPlugin() {
		requests = Layer(retryWithFreshToken)(requests)
	}
	first := &firstConnection{settled: make(chan struct{})}
	c.http = &http.Client{Transport: transport.Wrappers(Layer(takeRetryAfter), Layer(first.send))(requests)}
	c.rest, err = rest.UnversionedRESTClientForConfigAndClient(c.config, c.http)
	if err != nil {
		return err
	}
	c.server = c.rest.Get().URL()
	return nil
}

// lastingTransport returns client-go's transport, which keeps its connections.
func (c *Client) lastingTransport() (http.RoundTripper, error) {
	config, err := c.config.TransportConfig()
	if err != nil {
		return nil, err
	}
	if config.Proxy == nil { // naming the default keeps the transport out of a cache that v0.35 never empties
		config.Proxy = http.ProxyFromEnvironment
	}
	followCertificateFiles(config, c.Timing.Ping)
	if config.Transport == nil { // the transport is then this client's alone
		config.WrapTransport = transport.Wrappers(pingWhenSilent(c.Timing.Ping), config.WrapTransport)
	}
	return transport.New(config)
}

type warningLogger struct{ client *Client }

func (w warningLogger) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	w.client.Warn(ctx, "the API server warns: %s", text)
}

// pingWhenSilent makes HTTP/2 give up a silent connection as soon as an exec would. All requests share that
// connection, and client-go would keep sending them into a dead one for 45 s.
func pingWhenSilent(silence time.Duration) transport.WrapperFunc {
	return func(outermost http.RoundTripper) http.RoundTripper {
		for current := outermost; ; {
			switch t := current.(type) {
			case *http.Transport:
				t.HTTP2 = &http.HTTP2Config{SendPingTimeout: silence, PingTimeout: 2 * silence}
				return outermost
			case utilnet.RoundTripperWrapper:
				current = t.WrappedRoundTripper()
			default:
				return outermost
			}
		}
	}
}

// DropIdleConnections is to be called when a connection has gone silent. The idle ones took the same route,
// and HTTP/1.1 has no pings that would find them dead.
func (c *Client) DropIdleConnections() { utilnet.CloseIdleConnectionsFor(c.http.Transport) }

// firstConnection holds requests back while the first one connects. Until net/http knows that the server
// speaks HTTP/2, it makes a TLS handshake for each request that waits, and then throws all but one away.
type firstConnection struct {
	begun   atomic.Bool
	settled chan struct{}
}

func (f *firstConnection) send(req *http.Request, next http.RoundTripper) (*http.Response, error) {
	if f.begun.Swap(true) {
		select {
		case <-f.settled:
		case <-req.Context().Done(): // next returns the error
		}
		return next.RoundTrip(req)
	}
	settle := sync.OnceFunc(func() { close(f.settled) })
	defer settle()
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { settle() }}
	return next.RoundTrip(req.WithContext(httptrace.WithClientTrace(req.Context(), trace)))
}

// NoteBuffering records, for the life of the client, that a proxy holds back the data of a
// stream until that ends. nginx does so by default. Readers then ask for short streams.
func (c *Client) NoteBuffering(ctx context.Context) {
	if !c.isBuffered.Swap(true) {
		close(c.buffering)
		c.Inform(ctx, "a proxy before the API server holds streams back, so watches and logs come a few seconds late; "+
			"for nginx, set proxy_buffering off")
	}
}

// Buffering returns a channel that NoteBuffering closes.
func (c *Client) Buffering() <-chan struct{} { return c.buffering }

// IsBuffered reports whether NoteBuffering has been called.
func (c *Client) IsBuffered() bool { return c.isBuffered.Load() }
