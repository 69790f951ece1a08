package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/kstar-run/kstar/internal/fault"
)

const (
	exitSignal       = 128 // plus the signal's number
	exitClosedOutput = exitSignal + int(syscall.SIGPIPE)
)

var stopSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}

var signalNames = map[syscall.Signal]string{
	syscall.SIGINT: "Ctrl-C", syscall.SIGTERM: "SIGTERM", syscall.SIGHUP: "SIGHUP",
}

// signalBurst is the time within which several signals count as one. GNU timeout signals its child and then
// its process group, and sudo and its like pass on a Ctrl-C that the terminal has sent to all.
const signalBurst = 500 * time.Millisecond

// An interruption is why the run was stopped from outside. The runtime takes its status from it.
type interruption struct {
	reason string
	status int
}

func (i interruption) Error() string { return i.reason }
func (i interruption) ExitCode() int { return i.status }

func interruptionOf(ctx context.Context) (interruption, bool) {
	return errors.AsType[interruption](context.Cause(ctx))
}

// interruptible returns a context that ends at SIGHUP or one of the given signals, or at the deadline.
// A later signal ends the process, deferred calls and all. If none is given, it catches no signal.
func (s *settings) interruptible(log *log, stopOn []os.Signal) (context.Context, func()) {
	if len(stopOn) == 0 {
		return context.Background(), func() {}
	}
	ctx, stop := context.WithCancelCause(s.guardLocal(context.Background()))
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, stopOn...)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// With this a closed stdout is an error like any other, and deferred calls still run.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	var expired <-chan time.Time
	if s.deadline > 0 {
		expired = time.After(time.Duration(s.deadline))
	}
	done := make(chan struct{})
	go func() {
		var stoppedAt time.Time
		var slow <-chan time.Time
		interrupt := func(cause interruption) {
			stoppedAt, slow, expired = time.Now(), time.After(time.Second), nil
			stop(cause)
			close(log.stopping)
		}
		for {
			select {
			case <-done:
				return
			case <-expired:
				reason := fmt.Sprintf("the deadline of %s passed", &s.deadline)
				interrupt(interruption{reason: reason, status: fault.StatusTimeout})
			case <-slow:
				log.Info(s.stoppingNotice())
			case received := <-signals:
				number, _ := received.(syscall.Signal)
				cause := interruption{reason: "stopped by " + signalNames[number], status: exitSignal + int(number)}
				if stoppedAt.IsZero() {
					interrupt(cause)
				} else if time.Since(stoppedAt) > signalBurst && number != syscall.SIGHUP { // a closing terminal sends several
					log.failure(fmt.Errorf("%w at once: deferred calls may not have finished", cause))
					os.Exit(cause.status)
				}
			}
		}
	}()
	return ctx, func() { close(done); stop(nil) }
}

func (s *settings) stoppingNotice() string {
	if s.grace == 0 {
		return "stopping: press Ctrl-C to quit now"
	}
	return fmt.Sprintf("stopping: deferred calls get %s, or press Ctrl-C to quit now", &s.grace)
}
