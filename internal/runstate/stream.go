package runstate

import "context"

type streamKey struct{}

// ForStream returns a context for a command that is run for the sake of its reader, as in a shell's pipeline.
// If that reader goes, the command is to get SIGPIPE.
func ForStream(ctx context.Context) context.Context { return context.WithValue(ctx, streamKey{}, true) }

// IsForStream reports whether ctx comes from [ForStream].
func IsForStream(ctx context.Context) bool { return ctx.Value(streamKey{}) != nil }
