package logs

import (
	"context"
	"slices"
	"sync"
	"time"
)

// A Gap is a place in a log where lines may be missing. Package core documents its fields.
type Gap struct {
	Namespace, Pod, Container string
	After                     time.Time
}

// gaps are those that a following has met.
type gaps struct {
	mu  sync.Mutex
	met []Gap
}

// note warns of a gap after the line with a timestamp, unless it is known.
func (g *gaps) note(ctx context.Context, in source, after time.Time) {
	if g.add(in, after) {
		in.client.Warn(ctx,
			"lines of %s may be missing: the node no longer serves the part of its log that was being read", in)
	}
}

// noteFailure is note for a log that has been given up.
func (g *gaps) noteFailure(ctx context.Context, in source, after time.Time, err error) {
	if g.add(in, after) {
		in.client.Warn(ctx, "the log of %s cannot be followed: %v", in, err)
	}
}

func (g *gaps) add(in source, after time.Time) (isNew bool) {
	gap := Gap{Namespace: in.namespace, Pod: in.pod, Container: in.container, After: after}
	g.mu.Lock()
	defer g.mu.Unlock()
	if slices.Contains(g.met, gap) {
		return false
	}
	g.met = append(g.met, gap)
	return true
}

// Gaps returns the places so far where lines may be missing.
func (g *gaps) Gaps() []Gap {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.met)
}
