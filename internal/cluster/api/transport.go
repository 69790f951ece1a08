package api

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"strconv"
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

	// For a certificate in a file, client-go keeps goroutines until the transport has been collected. Those hold the
	// wrappers, which must therefore not lead back to the client.
	requests := rest.CopyConfig(c.config)
	if config.Transport == nil { // the transport is then this client's alone, because its Dial is
		requests.WrapTransport = transport.Wrappers(pingWhenSilent(c.Timing.Ping), config.WrapTransport)
	}
	if limit := c.Timing.Request; c.hasPlugin() {
		requests.Wrap(func(next http.RoundTripper) http.RoundTripper { return afterLogin{next, limit} })
	}
	if c.http, err = rest.HTTPClientFor(requests); err != nil {
		return err
	}
	if c.hasPlugin() {
		c.http.Transport = withFreshToken{c.http.Transport}
	}
	c.http.Transport = shareFirstConnection(retryAfterReader{c.http.Transport})
	if c.rest, err = rest.UnversionedRESTClientForConfigAndClient(c.config, c.http); err != nil {
		return err
	}
	c.server = c.rest.Get().URL()
	c.streams, err = wire.NewDialer(c.config, c.options.Transport, c.Timing.Ping)
	return err
}

type warningLogger struct{ client *Client }

func (w warningLogger) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	w.client.Warn(ctx, "the API server warns: %s", text)
}

// pingWhenSilent makes HTTP/2 give up a silent connection as soon as an exec would. All requests share that
// connection, and client-go would keep sending them into a dead one for 45 s.
func pingWhenSilent(silence time.Duration) transport.WrapperFunc {
	return func(outermost http.RoundTripper) http.RoundTripper {
		for layer := outermost; ; {
			switch t := layer.(type) {
			case *http.Transport:
				t.HTTP2 = &http.HTTP2Config{SendPingTimeout: silence, PingTimeout: 2 * silence}
				return outermost
			case utilnet.RoundTripperWrapper:
				layer = t.WrappedRoundTripper()
			default:
				return outermost
			}
		}
	}
}

// DropIdleConnections is to be called when a connection has gone silent. The idle ones took the same route,
// and HTTP/1.1 has no pings that would find them dead.
func (c *Client) DropIdleConnections() { utilnet.CloseIdleConnectionsFor(c.http.Transport) }

// retryAfterReader takes the Retry-After header from a 429 that kstar will repeat itself. client-go would otherwise
// repeat it too, ten times for each of kstar's.
type retryAfterReader struct{ next http.RoundTripper }

type retryAfterKey struct{}

// withRetryAfter returns a context whose requests store that header in delay.
func withRetryAfter(ctx context.Context, delay *time.Duration) context.Context {
	return context.WithValue(ctx, retryAfterKey{}, delay)
}

func (r retryAfterReader) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := r.next.RoundTrip(req)
	delay, wanted := req.Context().Value(retryAfterKey{}).(*time.Duration)
	if wanted && err == nil && resp.StatusCode == http.StatusTooManyRequests {
		if seconds, err := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16); err == nil {
			*delay = time.Duration(seconds) * time.Second
		}
		resp.Header.Del("Retry-After")
	}
	return resp, err
}

func (r retryAfterReader) WrappedRoundTripper() http.RoundTripper { return r.next }
