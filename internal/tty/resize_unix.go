//go:build unix

package tty

import (
	"context"
	"iter"
	"os"
	"os/signal"
	"syscall"
)

// sizeChecks yields at once, and whenever the size may have changed.
func sizeChecks(ctx context.Context) iter.Seq[struct{}] {
	return func(yield func(struct{}) bool) {
		changes := make(chan os.Signal, 1)
		signal.Notify(changes, syscall.SIGWINCH)
		defer signal.Stop(changes)
		for ctx.Err() == nil && yield(struct{}{}) {
			select {
			case <-changes:
			case <-ctx.Done():
			}
		}
	}
}
