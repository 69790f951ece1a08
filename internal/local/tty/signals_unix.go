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

// beforeQuit has fn called before SIGQUIT ends the process, until stop is.
func beforeQuit(fn func()) (stop func()) {
	quit := make(chan os.Signal, 1)
	signal.Notify(quit, syscall.SIGQUIT)
	go func() {
		if _, received := <-quit; received {
			fn()
			signal.Stop(quit)
			_ = syscall.Kill(os.Getpid(), syscall.SIGQUIT) // a process can always signal itself
		}
	}()
	return func() {
		signal.Stop(quit)
		close(quit)
	}
}
