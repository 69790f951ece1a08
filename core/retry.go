package core

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// A retrier paces a read that is repeated through an outage, and decides when to give up.
type retrier struct {
	client *Client
	what   string
	quiet  bool

	delay           time.Duration
	since           time.Time // of the outage's first failure; zero if there is no outage
	unreachable     time.Time // of its latest failure that was not a refusal
	reached         bool      // the server has taken a request
	warned          bool
	reauthenticated bool
}

func (c *Client) newRetrier(what string) *retrier { return &retrier{client: c, what: what} }

// pause waits before the attempt that follows one which ended with err, possibly nil.
// It returns an error if there should be no other attempt.
func (r *retrier) pause(ctx context.Context, err error) error {
	timing := r.client.timing
	switch {
	case ctx.Err() != nil:
		return interrupted(ctx, "during %s", r.what)
	case err == nil:
	case !r.reached && isCertificateProblem(err): // later on, it may be a network's login page for a while
		return err
	case isKind(err, KindUnavailable) || isKind(err, KindTimeout):
		r.unreachable = time.Now()
		if r.since.IsZero() {
			r.since = r.unreachable
		}
		if time.Since(r.since) > timing.outage {
			return errorf(KindUnavailable, "%s gave up after %s: %w", r.what, timing.outage, err)
		}
		if !r.warned && !r.quiet {
			r.warned = true
			r.client.options.Logger.WarnContext(ctx, fmt.Sprintf("%s is interrupted, and keeps trying for %s: %v", r.what, timing.outage, err))
		}
	case isKind(err, KindForbidden) && time.Since(r.unreachable) < timing.warmUp:
		// An API server that has just started refuses requests until it has read the roles.
	case apierrors.IsUnauthorized(err) && !r.reauthenticated:
		r.reauthenticated = true // a 401 makes client-go ask the credential plugin again
	default:
		return err
	}

	r.delay = min(max(2*r.delay, timing.firstRetry), timing.maxRetry)
	// The jitter comes from the clock, so that on a test's clock it is the same in every run.
	jitter := rand.New(rand.NewPCG(uint64(time.Now().UnixNano()), 0)).Int64N(int64(r.delay/2) + 1) //nolint:gosec // it only spreads load
	timer := time.NewTimer(r.delay/2 + time.Duration(jitter))
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return interrupted(ctx, "during %s", r.what)
	}
}

// isCertificateProblem goes by the words, since the API server passes on only those for a kubelet's certificate.
func isCertificateProblem(err error) bool {
	return certificateProblem.MatchString(err.Error())
}

var certificateProblem = regexp.MustCompile(`x509: |tls: (\w+ )?certificate|tls: unknown certificate authority`)

// connected notes that the server has taken a request, and returns the function to call at its end.
// That ends the outage only if it lasted, so that a server that takes every request and fails it at
// once is given up on, and a proxy that cuts idle connections is not.
func (r *retrier) connected(ctx context.Context) (ended func()) {
	r.announce(ctx)
	began := time.Now()
	return func() {
		if time.Since(began) > r.client.timing.maxRetry {
			r.progressed()
		}
	}
}

func (r *retrier) announce(ctx context.Context) {
	if r.reached = true; r.warned {
		r.warned = false
		r.client.options.Logger.InfoContext(ctx, r.what+" is connected again")
	}
}

// recovered ends an outage, and keeps the pace.
func (r *retrier) recovered(ctx context.Context) {
	r.announce(ctx)
	r.since = time.Time{}
}

// progressed notes that the read has brought something.
func (r *retrier) progressed() { r.since, r.delay, r.reauthenticated = time.Time{}, 0, false }
