//go:build unix

package tty

import (
	"context"
	"iter"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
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

// IsInForeground reports whether a terminal's Ctrl-C goes to this process, and so to its children too.
func IsInForeground() bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	foreground, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground == syscall.Getpgrp()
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
