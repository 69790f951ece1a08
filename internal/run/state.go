package run

import (
	"container/list"
	"context"
	"reflect"
	"sync"

	"github.com/kstar-run/kstar/internal/run/secret"
)

// A State is what all the calls of one run share. It is safe for concurrent use.
type State struct {
	// ID names the run in the audit log. The exported fields are set before the run begins.
	ID     string
	Caller Caller
	// Secrets are those that the run has been given. They are nil unless it runs a script.
	Secrets *secret.Set

	mu            sync.Mutex
	settings      Settings
	open          list.List // of Open
	values        sync.Map
	firstClient   any
	namesContexts bool
}

// A Caller is a way of calling kstar.
type Caller int

// The callers.
const (
	Go Caller = iota
	Script
	CommandLine
)

// In returns a context for the run's work.
func (s *State) In(ctx context.Context) context.Context {
	return With(ctx, func(r *Run) { r.State, r.Within, r.Context, r.OnContext = s, Defaults{}, "", nil })
}

// Settings are the parameters of a script's main that also say where it runs, and what it may do.
type Settings struct {
	// Namespace and Context serve the calls that name none. Empty means the host's.
	Namespace, Context string
	// ReadOnly refuses changes. False lifts no refusal of the host's.
	ReadOnly bool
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

// Value returns the run's one variable of type T, which begins as the zero value. As for a context's keys, T is a type
// of the caller's own. The caller guards the variable against concurrent use.
func Value[T any](ctx context.Context) *T {
	stored, _ := From(ctx).values.LoadOrStore(reflect.TypeFor[T](), new(T))
	variable, _ := stored.(*T) // nothing else has that key
	return variable
}
