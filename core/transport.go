package core

import (
	"context"
	"net/http"
	"strconv"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// pingWhenSilent has HTTP/2 give a connection up as soon as an exec would. All requests share that connection,
// and client-go would keep sending them into a dead one for 45 s.
func pingWhenSilent(transport http.RoundTripper, period time.Duration) {
	for {
		switch t := transport.(type) {
		case *http.Transport:
			t.HTTP2 = &http.HTTP2Config{SendPingTimeout: period, PingTimeout: 2 * period}
			return
		case utilnet.RoundTripperWrapper:
			transport = t.WrappedRoundTripper()
		default:
			return
		}
	}
}

// dropIdleConnections is called when a connection has gone silent. The idle ones came the same way, and HTTP/1.1 has no pings.
func (c *Client) dropIdleConnections() { utilnet.CloseIdleConnectionsFor(c.http.Transport) }

// retryAfterReader stores an answer's Retry-After header, which client-go drops if the body is a Status.
type retryAfterReader struct{ next http.RoundTripper }

type retryAfterKey struct{}

// withRetryAfter returns a context whose requests store that header in delay.
func withRetryAfter(ctx context.Context, delay *time.Duration) context.Context {
	return context.WithValue(ctx, retryAfterKey{}, delay)
}

func (r retryAfterReader) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := r.next.RoundTrip(req)
	if delay, wanted := req.Context().Value(retryAfterKey{}).(*time.Duration); wanted && err == nil {
		if seconds, err := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16); err == nil {
			*delay = time.Duration(seconds) * time.Second
		}
	}
	return resp, err
}

func (r retryAfterReader) WrappedRoundTripper() http.RoundTripper { return r.next }
