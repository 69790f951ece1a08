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
