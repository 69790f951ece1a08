// Package memo remembers a fact that takes a request to find out.
package memo

import (
	"context"
	"sync"
	"time"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run/clock"
)

// A Memo is a value that is fetched once, however many calls need it at a time.
// Failures are not remembered. The zero value is ready to use.
type Memo[T any] struct {
	mu       sync.Mutex
	value    *T
	fetching chan struct{} // nil unless a fetch is under way, and closed at its end
	waiting  int           // how many calls wait for that
}

// Get returns the value, and calls fetch if there is none yet and no other call is fetching it.
func (m *Memo[T]) Get(ctx context.Context, fetch func() (T, error)) (value T, err error) {
	m.mu.Lock()
	for m.fetching != nil {
		m.waiting++
		done, position := m.fetching, m.waiting
		m.mu.Unlock()
		select {
		case <-done:
			clock.TakeTurn(time.Duration(position) * time.Microsecond)
		case <-ctx.Done():
			return value, fault.Interrupted(ctx, "waiting for the API server")
		}
		m.mu.Lock()
	}
	if m.value != nil {
		defer m.mu.Unlock()
		return *m.value, nil
	}
	m.fetching = make(chan struct{})
	m.mu.Unlock()

	value, err = fetch()

	m.mu.Lock()
	defer m.mu.Unlock()
	close(m.fetching)
	m.fetching, m.waiting = nil, 0
	if err == nil {
		m.value = &value
	}
	return value, err
}

// Peek returns the value, or nil if there is none yet.
func (m *Memo[T]) Peek() *T {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.value
}

// Set replaces the value, or with nil forgets it.
func (m *Memo[T]) Set(value *T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.value = value
}
