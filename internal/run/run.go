// Package run has the one value that tells a call on whose behalf it is made. It travels in the context, from the
// runtime through the builtins to core. Those serve many runs at once, so they can keep none of it themselves.
package run

import "context"

// A Run is a run as one of its calls sees it: the [State] that all of them share, and what holds for this one.
type Run struct {
	*State
	// Site is the line that has made the call. It is zero outside a script.
	Site CallSite
	// Within has what k8s.within has given the call.
	Within Defaults
	// Context names the kubeconfig's context in which the call works, if that is known. OnContext, if not nil, is told
	// of it by [Run.UseContext].
	Context   string
	OnContext func(name string)
	// Reader names the builtin that makes the call, if that has declared that it changes nothing.
	Reader string
	// ReadOnly refuses the call's changes, whatever the run's settings say.
	ReadOnly bool
	// Simulated is whether the cluster is, so that the call must not harm this machine, which is real.
	Simulated bool
	// ForStream is whether a command runs for the sake of its reader, as in a shell's pipeline. If that reader goes,
	// the command is to get SIGPIPE.
	ForStream bool
	// IsCleanup is whether the call is one that kstar makes to remove something of its own.
	IsCleanup bool
	// AuditFields are a host's own, for the audit log. Nobody changes the map.
	AuditFields map[string]string
	Hooks       Hooks

	changes *Changes // the innermost
}

// AllowLocal is the remedy for all that is refused because a run is Simulated.
const AllowLocal = "to let a run under --sim change this machine, pass --allow-local"

// A CallSite is the line of a script that has made a call. The audit log records it.
type CallSite struct {
	File string `json:"file"`
	Line int    `json:"line"`
	// Deferred is whether the call is part of a deferred one.
	Deferred bool `json:"-"`
}

// ForCleanup returns the context in which kstar removes what it has made for a call.
func ForCleanup(ctx context.Context) context.Context {
	return With(ctx, func(r *Run) { r.IsCleanup = true })
}

type key struct{}

// From returns the Run of ctx. A Go program's call belongs to no run, and gets an empty State of its own.
func From(ctx context.Context) Run {
	r, _ := ctx.Value(key{}).(Run)
	if r.State == nil {
		r.State = &State{}
	}
	return r
}

// With returns a context whose Run is that of ctx, as edit has changed it. Outside a run, edit gets a nil State.
func With(ctx context.Context, edit func(*Run)) context.Context {
	r, _ := ctx.Value(key{}).(Run)
	edit(&r)
	return context.WithValue(ctx, key{}, r)
}

// Carry returns a context that is ctx, but has the Run of source.
func Carry(ctx, source context.Context) context.Context {
	r, _ := source.Value(key{}).(Run)
	return context.WithValue(ctx, key{}, r)
}
