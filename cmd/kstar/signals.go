package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const (
	exitTimeout = 124
	exitSignal  = 128 // plus the signal's number
)

var signalNames = map[syscall.Signal]string{syscall.SIGINT: "Ctrl-C", syscall.SIGTERM: "SIGTERM", syscall.SIGHUP: "SIGHUP"}

// An interruption is why the run was stopped from outside. The runtime takes its status from it.
type interruption struct {
	reason string
	status int
}

func (i interruption) Error() string { return i.reason }
func (i interruption) ExitCode() int { return i.status }

// interruptible returns a context that ends at SIGHUP or one of the given signals, or after deadline if that is not
// zero. A second signal ends the process, deferred calls and all.
func interruptible(deadline time.Duration, log *log, stopOn ...os.Signal) (context.Context, func()) {
	ctx, stop := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, stopOn...)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// With this a closed stdout is an error like any other, and deferred calls still run.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	var expired <-chan time.Time
	if deadline > 0 {
		expired = time.After(deadline)
	}
	done := make(chan struct{})
	go func() {
		var slow <-chan time.Time // nil until the first signal
		for {
			select {
			case <-done:
				return
			case <-expired:
				stop(interruption{fmt.Sprintf("the deadline of %s passed", deadline), exitTimeout})
			case <-slow:
				log.Info("stopping: deferred calls get 30s, or press Ctrl-C again to quit now")
			case received := <-signals:
				number, _ := received.(syscall.Signal)
				cause := interruption{"stopped by " + signalNames[number], exitSignal + int(number)}
				if slow != nil && number != syscall.SIGHUP { // a closing terminal sends several
					log.failure(fmt.Errorf("%w again: deferred calls may not have finished", cause))
					os.Exit(cause.status)
				}
				slow = time.After(time.Second)
				stop(cause)
			}
		}
	}()
	return ctx, func() { close(done); stop(nil) }
}
