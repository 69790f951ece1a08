// Package bounded has waits for tests that end in a failure where they would hang. It imports nothing of kstar's, so
// the tests of any package can use it.
package bounded

import (
	"context"
	"fmt"
	"testing"
	"time"
)

// Patience bounds every wait of a test. It is far more than any of them needs.
const Patience = 5 * time.Minute

// Context returns the test's context, for a call that could hang. It is canceled after [Patience]. It has no deadline,
// as kstar behaves differently under one.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithCancelCause(t.Context())
	time.AfterFunc(Patience, func() { cancel(fmt.Errorf("the test gave up waiting after %s", Patience)) })
	return ctx
}

// Receive returns the next value of a channel, or the zero value if that is closed.
func Receive[T any](t testing.TB, what string, channel <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-channel:
	case <-time.After(Patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}
