// Package clock has the waits that the rest of kstar shares.
package clock

import (
	"context"
	"time"
)

// Sleep returns after duration, or with ctx's error as soon as ctx ends.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// TakeTurn does nothing on a real clock. On the simulated clock of a test, goroutines that wake at the same
// instant would go on in whatever order the scheduler picks, and so a test would not run the same way twice.
// There it sleeps for delay, which each such goroutine has a different one of.
func TakeTurn(delay time.Duration) {
	if delay > 0 && isSimulated() {
		time.Sleep(delay)
	}
}

// isSimulated reports whether the caller is in a testing/synctest bubble, where times have no monotonic reading.
func isSimulated() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // Equal would ignore the monotonic reading
}
