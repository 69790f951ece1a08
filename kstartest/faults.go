package kstartest

import (
	"cmp"
	"time"

	"github.com/kstar-run/kstar/internal/sim"
)

// A Cut closes the connection of an exec before its exit code. The command goes on.
type Cut struct {
	// Pod is a pod's name, and Command a part of a script or of the words of an argv. Empty means any.
	Pod, Command string
	// After is how long after the command's start it strikes, unless the command ends sooner.
	// Zero means a second.
	After time.Duration
	// Times is how many commands it strikes. Zero means one.
	Times int
}

// CutExec adds a cut, for commands that start from now on.
func (c *Cluster) CutExec(cut Cut) {
	cut.After = cmp.Or(cut.After, time.Second)
	c.sim.CutExec(sim.Cut(cut))
}

// A Refusal makes the API server turn down the requests that match it.
type Refusal struct {
	// Resource is a kind as kubectl spells it, perhaps with a subresource: "cm", "pods/exec".
	// Empty means all.
	Resource string
	// Verb is as in RBAC, and Name an object's. Empty means any.
	Verb, Name string
	// Kind is that of the error that kstar makes of it: "unavailable", "not_found", "conflict",
	// "invalid", or if empty "forbidden".
	Kind string
	// Times is how many requests are refused, and Duration for how long. Zero means no end.
	Times    int
	Duration time.Duration
}

// Refuse adds a refusal.
func (c *Cluster) Refuse(refusal Refusal) error { return c.sim.Refuse(sim.Refusal(refusal)) }

// ExpireWatches drops the cluster's history, and ends every open watch with 410 Gone.
func (c *Cluster) ExpireWatches() { c.sim.ExpireWatches() }
