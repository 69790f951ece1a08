package run

import (
	"context"
	"io"
	"log/slog"
)

// Hooks let kstar test see into a run, and stand in for this machine. Any of them may be nil.
type Hooks struct {
	// Caught is told of each error that catch or retry keeps from ending the script, and where that call is.
	Caught func(site CallSite, err error)
	// Resynced is told when a script gets an event that stands for changes which a watch has missed.
	Resynced func()
	// DeferredMistake is told of a mistake in a deferred call, which an earlier failure hides from the run's result.
	DeferredMistake func(err error)
	// Local returns what runs in the place of a local command, or nil if that is to run.
	Local func(argv []string) func(context.Context, LocalCommand) (exitCode int)
	// Grants says at each call whether local files and programs may be used, whatever the host has said.
	Grants func() (files, programs bool)
	// RetryLogger takes the warnings of retry, in the place of the run's log.
	RetryLogger *slog.Logger
	// Holder is whom a lock's record names, in the place of this machine's user and process.
	Holder string
	// NoWaitNotices keeps long waits out of the log, as no one waits for a test's clock.
	NoWaitNotices bool
}

// A LocalCommand is one of local.exec or local.stream. Its outputs may be written at the same time.
type LocalCommand struct {
	Env            []string // NAME=VALUE, of those that the script has added
	Workdir        string
	Stdin          io.Reader // nil for none
	Stdout, Stderr io.Writer
}

// WithHooks returns a context for the runs that are to call them.
func WithHooks(ctx context.Context, hooks Hooks) context.Context {
	return With(ctx, func(r *Run) { r.Hooks = hooks })
}
