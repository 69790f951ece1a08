package core

import (
	"context"
	"sync"
	"time"
)

// A memo is a fact about the cluster that is fetched once, however many calls need it at a time.
// Failures are not remembered. The zero value is ready to use.
type memo[T any] struct {
	mu       sync.Mutex
	value    *T
	fetching chan struct{} // nil unless a fetch is under way, and closed at its end
	waiting  int           // how many wait for that
}

// turn lets those who waited go on in the order in which they came, which a test's clock then keeps.
const turn = time.Microsecond

func (m *memo[T]) get(ctx context.Context, fetch func() (T, error)) (value T, err error) {
	m.mu.Lock()
	for m.fetching != nil {
		m.waiting++
		done, place := m.fetching, m.waiting
		m.mu.Unlock()
		select {
		case <-done:
			time.Sleep(time.Duration(place) * turn)
		case <-ctx.Done():
			return value, interrupted(ctx, "while waiting for the API server")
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

// replace sets the value, or with nil forgets it.
func (m *memo[T]) replace(value *T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.value = value
}
