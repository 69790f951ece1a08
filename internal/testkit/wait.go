package testkit

import (
	"context"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// Eventually waits until condition holds. It looks often at first, and then less so, as a look may be costly.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	pauses := wait.Backoff{Duration: 5 * time.Millisecond, Factor: 1.5, Steps: 100, Cap: 250 * time.Millisecond}
	holds := func(context.Context) (bool, error) { return condition(), nil }
	if pauses.DelayFunc().Until(bounded.Context(t), true, true, holds) != nil {
		t.Fatalf("gave up waiting for %s", what)
	}
}

// WithEnoughTime is for a test of a time limit that must pass in real time, but only after something has begun.
// It calls try with ever longer limits, until try reports that the limit was long enough for that. So the test is quick
// on an idle machine, and right on a busy one.
func WithEnoughTime(t testing.TB, try func(limit time.Duration) (wasEnough bool)) {
	t.Helper()
	const first, last = 500 * time.Millisecond, 32 * time.Second
	for limit := first; limit <= last; limit *= 2 {
		if try(limit) {
			return
		}
	}
	t.Fatalf("not even %s was enough", last)
}
