package runstate

import "context"

// A CallSite is the line of a script that has made a call. The audit log records it.
type CallSite struct {
	File string `json:"file"`
	Line int    `json:"line"`
	// Deferred is whether the call is part of a deferred one.
	Deferred bool `json:"-"`
}

type callSiteKey struct{}

// WithCallSite returns a context for what is done on behalf of a line.
func WithCallSite(ctx context.Context, site CallSite) context.Context {
	return context.WithValue(ctx, callSiteKey{}, site)
}

// CallSiteOf returns the line, or the zero CallSite if ctx does not come from a script.
func CallSiteOf(ctx context.Context) CallSite {
	site, _ := ctx.Value(callSiteKey{}).(CallSite)
	return site
}
