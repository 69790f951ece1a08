package api

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run/clock"
)

// maxThrottled is how often a request is sent again after a 429 while the server takes no other of the client's.
const maxThrottled = 10

// retryIfThrottled repeats a request that the server has put off with a 429, which means that nothing was done.
// While the server takes others, this one is only waiting for its turn, and may do so for as long as in an outage.
func retryIfThrottled[T any](ctx context.Context, c *Client, send func(context.Context) (T, error)) (T, error) {
	began, served := time.Now(), c.served.Load()
	for refusals := 1; ; refusals++ {
		delay := time.Second
		answer, err := send(context.WithValue(ctx, retryAfterKey{}, &delay))
		if err == nil {
			c.served.Add(1)
		}
		if now := c.served.Load(); now != served {
			served, refusals = now, 1
		}
		if !isThrottled(err) || refusals > maxThrottled || time.Since(began) > c.Timing.Outage {
			return answer, err
		}
		if clock.Sleep(ctx, min(delay, c.Timing.Request)) != nil {
			return answer, fault.Interrupted(ctx, "waiting to repeat a request that the server had put off: %v", err)
		}
	}
}

// retryAfterKey leads from a request's context to the *time.Duration that is to get its Retry-After header.
type retryAfterKey struct{}

// takeRetryAfter is the layer that takes that header from a 429 which kstar will repeat itself. client-go would
// otherwise repeat it too, ten times for each of kstar's.
func takeRetryAfter(req *http.Request, next http.RoundTripper) (*http.Response, error) {
	resp, err := next.RoundTrip(req)
	delay, wanted := req.Context().Value(retryAfterKey{}).(*time.Duration)
	if wanted && err == nil && resp.StatusCode == http.StatusTooManyRequests {
		if seconds, err := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16); err == nil {
			*delay = time.Duration(seconds) * time.Second
		}
		resp.Header.Del("Retry-After")
	}
	return resp, err
}

// isThrottled leaves out the 429 of a disruption budget, for which the caller waits itself.
func isThrottled(err error) bool {
	if refusal, ok := errors.AsType[*wire.Refusal](err); ok {
		return refusal.Code == http.StatusTooManyRequests
	}
	return apierrors.IsTooManyRequests(err) && !apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause)
}

// maxOpening is how many requests for logs may be waiting for the start of their answers.
const maxOpening = 32

// awaitTurn holds back a request for a log until fewer than maxOpening are under way. A turn ends with done, or
// after a second, as a proxy may hold back the answer for a quiet log.
func (c *Client) awaitTurn(ctx context.Context) (done func()) {
	select {
	case c.opening <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	leave := sync.OnceFunc(func() { <-c.opening })
	late := time.AfterFunc(time.Second, leave)
	return func() { late.Stop(); leave() }
}
