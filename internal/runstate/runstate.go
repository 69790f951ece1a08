// Package runstate carries what belongs to one run of a script from the runtime to the builtins and to core.
// Those serve many runs at once, so they can keep none of it themselves.
package runstate

import (
	"container/list"
	"context"
	"sync"
)

// Settings are the parameters of a script's main that also say where it runs, and what it may do.
type Settings struct {
	// Namespace and Context serve the calls that name none. Empty means the host's.
	Namespace, Context string
	// ReadOnly refuses changes. False lifts no refusal of the host's.
	ReadOnly bool
}

// A State is one run's. It is safe for concurrent use.
type State struct {
	// Invocation names the run in the audit log. It is set before the run begins.
	Invocation string

	mu       sync.Mutex
	settings Settings
	open     list.List // of Open
	values   sync.Map
}

type key struct{}

// With returns a context for the work of a run.
func With(ctx context.Context, state *State) context.Context {
	return context.WithValue(ctx, key{}, state)
}

// From returns the State of ctx, or a new one if no run is behind it.
func From(ctx context.Context) *State {
	if state, ok := ctx.Value(key{}).(*State); ok {
		return state
	}
	return &State{}
}

// Settings returns the run's.
func (s *State) Settings() Settings {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.settings
}

// SetSettings replaces them. A run that has been read-only stays so.
func (s *State) SetSettings(settings Settings) {
	s.mu.Lock()
	defer s.mu.Unlock()
	settings.ReadOnly = settings.ReadOnly || s.settings.ReadOnly
	s.settings = settings
}

// Remember notes a fact until the end of the run. As for a context's keys, it is a comparable value
// of the caller's own type.
func (s *State) Remember(fact any) { s.values.Store(fact, true) }

// Remembers reports whether a fact has been noted.
func (s *State) Remembers(fact any) bool {
	_, noted := s.values.Load(fact)
	return noted
}
