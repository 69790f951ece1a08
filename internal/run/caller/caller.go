// Package caller lets a remedy name the option that its reader has: a script's argument, a Go field or a flag.
package caller

import (
	"cmp"
	"context"

	"github.com/kstar-run/kstar/internal/run"
)

// Words are one thing as each kind of caller would write it. An empty CommandLine means that only a script can do it.
type Words struct{ Go, Script, CommandLine string }

// For returns the words for the caller behind ctx.
func (w Words) For(ctx context.Context) string {
	switch run.From(ctx).Caller {
	case run.Script:
		return w.Script
	case run.CommandLine:
		return cmp.Or(w.CommandLine, w.Script)
	default:
		return w.Go
	}
}

// Debug names the way to run one command in a debug container.
func Debug(ctx context.Context) string {
	return Words{Go: "Client.Debug", Script: "pod.debug", CommandLine: "kstar debug"}.For(ctx)
}

// DebugSession names the way to keep a debug container for many commands.
func DebugSession(ctx context.Context) string {
	return Words{Go: "Client.DebugSession", Script: "pod.debug_session"}.For(ctx)
}
