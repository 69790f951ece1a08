// Package caller lets a remedy name the option that its reader has: a script's argument, a Go field or a flag.
package caller

import (
	"cmp"
	"context"
)

// A Kind is a way of calling kstar.
type Kind int

// The kinds. A context that names none is a Go program's.
const (
	Go Kind = iota
	Script
	CommandLine
)

type key struct{}

// With returns a context whose calls are made by kind.
func With(ctx context.Context, kind Kind) context.Context { return context.WithValue(ctx, key{}, kind) }

// Words are one thing as each kind of caller would write it. An empty CommandLine means that only a script can do it.
type Words struct{ Go, Script, CommandLine string }

// For returns the words for the caller behind ctx.
func (w Words) For(ctx context.Context) string {
	switch ctx.Value(key{}) {
	case Script:
		return w.Script
	case CommandLine:
		return cmp.Or(w.CommandLine, w.Script)
	}
	return w.Go
}

// Debug names the way to run one command in a debug container.
func Debug(ctx context.Context) string {
	return Words{Go: "Client.Debug", Script: "pod.debug", CommandLine: "kstar debug"}.For(ctx)
}

// DebugSession names the way to keep a debug container for many commands.
func DebugSession(ctx context.Context) string {
	return Words{Go: "Client.DebugSession", Script: "pod.debug_session"}.For(ctx)
}
