// Package callsite carries a script's place from the runtime to the audit log, which do not know each other.
package callsite

import "context"

// A Site is a line of a script.
type Site struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

type key struct{}

// With returns a context for what is done on behalf of a line.
func With(ctx context.Context, site Site) context.Context { return context.WithValue(ctx, key{}, site) }

// From returns the line, or the zero Site if no script is behind ctx.
func From(ctx context.Context) Site {
	site, _ := ctx.Value(key{}).(Site)
	return site
}
