package api

import (
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
)

// firstConnection holds requests back while the first one connects. Until net/http knows that the server
// speaks HTTP/2, it makes a TLS handshake for each request that waits, and then throws all but one away.
type firstConnection struct {
	next    http.RoundTripper
	begun   atomic.Bool
	settled chan struct{}
}

func shareFirstConnection(next http.RoundTripper) http.RoundTripper {
	return &firstConnection{next: next, settled: make(chan struct{})}
}

func (f *firstConnection) WrappedRoundTripper() http.RoundTripper { return f.next }

func (f *firstConnection) RoundTrip(req *http.Request) (*http.Response, error) {
	if f.begun.Swap(true) {
		select {
		case <-f.settled:
		case <-req.Context().Done(): // next returns the error
		}
		return f.next.RoundTrip(req)
	}
	settle := sync.OnceFunc(func() { close(f.settled) })
	defer settle()
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { settle() }}
	return f.next.RoundTrip(req.WithContext(httptrace.WithClientTrace(req.Context(), trace)))
}
