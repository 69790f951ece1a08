//go:build !unix

package tty

import (
	"context"
	"iter"
	"time"

	"github.com/kstar-run/kstar/internal/run/clock"
)

// sizeChecks yields at once, and then four times a second, as no signal tells of a change.
func sizeChecks(ctx context.Context) iter.Seq[struct{}] {
	return func(yield func(struct{}) bool) {
		for yield(struct{}{}) {
			if clock.Sleep(ctx, time.Second/4) != nil {
				return
			}
		}
	}
}

// IsInForeground is true, as a console sends Ctrl-C to all of its processes.
func IsInForeground() bool { return true }

// beforeQuit does nothing, as there is no SIGQUIT.
func beforeQuit(func()) (stop func()) { return func() {} }
