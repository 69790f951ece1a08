package api

import (
	"cmp"
	"context"
	"math/rand/v2"
	"regexp"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run/clock"
)

// A Retrier paces a read that is repeated through an outage, and decides when to give up.
type Retrier struct {
	// Quiet leaves out the warning that an outage has begun.
	Quiet bool

	client *Client
	what   string

	delay           time.Duration
	outageBegan     time.Time // zero if there is no outage
	lastUnreachable time.Time // of the latest failure that was not a refusal
	reached         bool      // the server has taken a request
	warned          bool
	reauthenticated bool
}

// NewRetrier returns one for the work that what names, such as "the watch of pods".
func (c *Client) NewRetrier(what string) *Retrier { return &Retrier{client: c, what: what} }

// Do calls attempt until it is done, and then returns its error. Any other error is for [Retrier.Pause] to judge.
func (r *Retrier) Do(ctx context.Context, attempt func() (done bool, err error)) error {
	for {
		done, err := attempt()
		if done {
			return err
		}
		if err := r.Pause(ctx, err); err != nil {
			return err
		}
	}
}

// Pause waits before the attempt that follows one which ended with err, possibly nil.
// It returns an error if there should be no other attempt.
func (r *Retrier) Pause(ctx context.Context, err error) error {
	timing := r.client.Timing
	switch {
	case ctx.Err() != nil:
		return fault.Interrupted(ctx, "during %s", r.what)
	case err == nil:
	case !r.reached && certificateProblem.MatchString(err.Error()): // later on, it may be a network's login page
		return err
	case fault.Is(err, fault.Unavailable, fault.Timeout):
		r.lastUnreachable = time.Now()
		r.outageBegan = cmp.Or(r.outageBegan, r.lastUnreachable)
		if time.Since(r.outageBegan) > timing.Outage {
			return fault.New(fault.Unavailable, "gave up on %s after %s: %w", r.what, brief(timing.Outage), err)
		}
		if !r.warned && !r.Quiet {
			r.warned = true
			r.client.Warn(ctx, "lost %s; reconnecting for up to %s: %v", r.what, brief(timing.Outage), err)
		}
	case fault.Is(err, fault.Forbidden) && time.Since(r.lastUnreachable) < timing.WarmUp:
		// An API server that has just started refuses requests until it has read the roles.
	case apierrors.IsUnauthorized(err) && !r.reauthenticated:
		r.reauthenticated = true // a 401 makes client-go ask the credential plugin again
	default:
		return err
	}
	r.delay = min(max(2*r.delay, timing.FirstRetry), timing.MaxRetry)
	// The jitter is seeded by the clock, so that on a test's clock it is the same in every run.
	random := rand.New(rand.NewPCG(uint64(time.Now().UnixNano()), 0)) //nolint:gosec // it only spreads load
	if clock.Sleep(ctx, r.delay/2+time.Duration(random.Int64N(int64(r.delay/2)+1))) != nil {
		return fault.Interrupted(ctx, "during %s", r.what)
	}
	return nil
}

// brief writes five minutes as 5m, and not as 5m0s.
func brief(d time.Duration) string { return strings.Replace(d.String(), "m0s", "m", 1) }

// certificateProblem goes by the words, since the API server passes on only those for a kubelet's certificate.
var certificateProblem = regexp.MustCompile(`x509: |tls: (\w+ )?certificate|tls: unknown certificate authority`)

// Connected notes that the server has taken a request, and returns the function to call at the request's end.
// That ends the outage only if the request has lasted. So a server that takes every request and fails it at
// once is given up on, and a proxy that cuts idle connections is not.
func (r *Retrier) Connected(ctx context.Context) (ended func()) {
	r.announce(ctx)
	began := time.Now()
	return func() {
		if time.Since(began) > r.client.Timing.MaxRetry {
			r.Progressed()
		}
	}
}

func (r *Retrier) announce(ctx context.Context) {
	if r.warned {
		r.client.Inform(ctx, "%s is connected again", r.what)
	}
	r.reached, r.warned = true, false
}

// Recovered ends an outage, but does not shorten the pauses.
func (r *Retrier) Recovered(ctx context.Context) {
	r.announce(ctx)
	r.outageBegan = time.Time{}
}

// Progressed notes that the read has brought something.
func (r *Retrier) Progressed() { r.outageBegan, r.delay, r.reauthenticated = time.Time{}, 0, false }
