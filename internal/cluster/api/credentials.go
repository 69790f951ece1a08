package api

import (
	"context"
	"net/http"
	"time"
)

// A credential plugin runs inside a request's round trip: before it if there is no token, and after
// it if the server has answered 401. It may wait for as long as a person takes to log in.

// A requestLimit is a context that ends when one request has taken too long. A login does not count.
type requestLimit struct {
	context.Context //nolint:containedctx // it is that context
}

type requestLimitKey struct{}

// Err tells the limit from a cancellation, as a context with a deadline would.
func (l requestLimit) Err() error {
	if context.Cause(l.Context) == context.DeadlineExceeded { //nolint:errorlint // it is never wrapped
		return context.DeadlineExceeded
	}
	return l.Context.Err()
}

// limitRequest returns the context for a request whose answer is not a stream.
func (c *Client) limitRequest(ctx context.Context) (context.Context, context.CancelFunc) {
	if !c.hasPlugin() {
		return context.WithTimeout(ctx, c.Timing.Request)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(c.Timing.Request, func() { cancel(context.DeadlineExceeded) })
	timer.Stop() // until the request has its credentials
	return requestLimit{context.WithValue(ctx, requestLimitKey{}, timer)}, func() { timer.Stop(); cancel(nil) }
}

func (c *Client) hasPlugin() bool { return c.given.ExecProvider != nil }

// A loginAwareLimit is the layer beneath the plugin. It runs a request's limit while the plugin does not.
type loginAwareLimit time.Duration

func (limit loginAwareLimit) send(req *http.Request, next http.RoundTripper) (*http.Response, error) {
	timer, limited := req.Context().Value(requestLimitKey{}).(*time.Timer)
	if !limited {
		return next.RoundTrip(req)
	}
	timer.Reset(time.Duration(limit))
	resp, err := next.RoundTrip(req)
	if err == nil && resp.StatusCode == http.StatusUnauthorized {
		timer.Stop()
	}
	return resp, err
}

// retryWithFreshToken is the layer above the plugin. After a 401 the plugin has fetched another token, and the
// server has done nothing, so the request is sent once more.
func retryWithFreshToken(req *http.Request, next http.RoundTripper) (*http.Response, error) {
	again := req.Clone(req.Context()) // before the plugin has added the old token
	resp, err := next.RoundTrip(req)
	if err != nil || resp.StatusCode != http.StatusUnauthorized {
		return resp, err
	}
	resp.Body.Close()
	if again.GetBody != nil {
		again.Body, err = again.GetBody()
		if err != nil {
			return nil, err
		}
	}
	return next.RoundTrip(again)
}
