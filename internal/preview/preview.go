// Package preview keeps the list of what a run would do, for kstar run --dry-run. It also knows how far the script
// can be followed: once a change has been listed and not made, the world is not the one that a real run would see.
//
// The gate lists each effect here in the place of doing it. The package knows neither Starlark nor Kubernetes.
package preview

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/run/secret"
)

// These end a loop that only the passing of time would end.
const (
	maxEntries = 10_000
	maxRepeats = 500
)

// A Preview belongs to one run. It is safe for concurrent use. A nil Preview is that of a real run, and its methods
// that only ask or note say that nothing has changed.
type Preview struct {
	// diverged is done once a change has been listed, or the preview has stopped.
	diverged context.Context //nolint:containedctx // it is only a signal
	diverge  context.CancelFunc
	trying   chan struct{} // a lock, held while one effect is tried

	mu           sync.Mutex
	entries      []Entry
	changes      int // of anything but local files
	files        files
	staleReads   []run.CallSite // each once
	reads        int            // how many there have been at those lines
	sleeps       map[run.CallSite]progress
	requests     map[string]int // how often each has been made since the last change
	hasUnrun     bool           // a change has been listed whose consequences are not known at all
	placeholders map[string]string
	secrets      *secret.Set
	stop         *Stop
	isOver       bool
}

type progress struct{ changes, reads int }

// New returns one that has listed nothing.
func New() *Preview {
	p := &Preview{
		trying: make(chan struct{}, 1), sleeps: map[run.CallSite]progress{}, requests: map[string]int{},
		placeholders: map[string]string{},
	}
	p.diverged, p.diverge = context.WithCancel(context.Background())
	return p
}

type key struct{}

// In returns the context for the run.
func (p *Preview) In(ctx context.Context) context.Context { return context.WithValue(ctx, key{}, p) }

// Of returns the preview behind ctx, or nil.
func Of(ctx context.Context) *Preview {
	p, _ := ctx.Value(key{}).(*Preview)
	return p
}

// TakeTurn keeps other threads from trying an effect until done is called, as each builds on those before it.
func (p *Preview) TakeTurn() (done func()) {
	p.trying <- struct{}{}
	return func() { <-p.trying }
}

// List adds an entry for the call behind ctx. Its error is a [*Stop].
func (p *Preview) List(ctx context.Context, entry Entry) error {
	site := run.From(ctx).Site
	entry.File, entry.Line, entry.Deferred = site.File, site.Line, site.Deferred
	p.mu.Lock()
	defer p.mu.Unlock()
	p.secrets = run.From(ctx).Secrets
	switch {
	case p.stop != nil:
		return p.stop
	case len(p.entries) == maxEntries:
		return p.stopAt(site, fmt.Sprintf("would be entry %d, and a preview has no more than %d", maxEntries+1, maxEntries))
	}
	entry.Number = len(p.entries) + 1
	p.entries = append(p.entries, entry)
	if entry.Changes && !entry.IsLocalFile {
		p.changes++
		p.hasUnrun = p.hasUnrun || entry.State == NotRun
		clear(p.requests)
		p.diverge()
	}
	return nil
}

// HasChanged reports whether a change has been listed of anything but a local file.
func (p *Preview) HasChanged() bool { return p != nil && p.diverged.Err() != nil }

// NoteRead is told of a call that looks at a cluster. After a change, the summary names its line.
func (p *Preview) NoteRead(ctx context.Context) {
	if p.HasChanged() {
		p.noteStaleRead(ctx)
	}
}

// NoteRequest is NoteRead for a request whose answer goes to the script. A script that makes the same one again and
// again is taken to wait for what a change would bring, and gets a [*Stop].
func (p *Preview) NoteRequest(ctx context.Context, request string) error {
	if !p.HasChanged() {
		return nil
	}
	p.noteStaleRead(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests[request]++
	if p.requests[request] > maxRepeats {
		return p.stopAt(run.From(ctx).Site, polls)
	}
	return nil
}

const polls = "polls the cluster, which has not been changed"

// IsBlind reports whether a real run may by now have, or know of, objects that differ from the preview's: something has
// not been run, or has been read after a change.
func (p *Preview) IsBlind() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.hasUnrun || len(p.staleReads) > 0
}

// HasUnrun reports whether a command or a request has been listed that may change anything.
func (p *Preview) HasUnrun() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.hasUnrun
}

func (p *Preview) noteStaleRead(ctx context.Context) {
	site := run.From(ctx).Site
	site.Deferred = false
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reads++
	if !slices.Contains(p.staleReads, site) {
		p.staleReads = append(p.staleReads, site)
	}
}

// NotePicked has the list show a placeholder for a value that the server has picked, as it picks another in a real run.
func (p *Preview) NotePicked(value, placeholder string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if value != "" {
		p.placeholders[value] = placeholder
	}
}

// ErrChanged is the error of [Preview.UntilChange].
var ErrChanged = errors.New("the preview has listed a change")

// UntilChange calls wait, which waits for something in the real world. That cannot show what would follow a change. So
// if one has been listed before, or another thread lists one meanwhile, the error is [ErrChanged].
func (p *Preview) UntilChange(ctx context.Context, wait func(context.Context) error) error {
	switch {
	case p == nil:
		return wait(ctx)
	case p.HasChanged():
		return ErrChanged
	}
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.diverged, cancel)()
	err := wait(waiting)
	if err != nil && waiting.Err() != nil && ctx.Err() == nil {
		return ErrChanged
	}
	return err
}

// SkipSleep lists a sleep that follows a change. A line that sleeps again after nothing but reads is taken to wait for
// what the change would bring, and stops the preview.
func (p *Preview) SkipSleep(ctx context.Context, duration time.Duration) error {
	site := run.From(ctx).Site
	p.mu.Lock()
	last, hasSlept := p.sleeps[site]
	now := progress{changes: p.changes, reads: p.reads}
	p.sleeps[site] = now
	p.mu.Unlock()
	if hasSlept && now.changes == last.changes && now.reads > last.reads {
		return p.Stop(ctx, polls)
	}
	return p.List(ctx, Entry{Action: "sleep", Target: duration.String(), Trial: Trial{State: Assumed}})
}
