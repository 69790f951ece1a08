package testrun

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/journal"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/runtime"
)

// kill stops the run as SIGKILL would. Its goroutines still unwind, but reach nothing and say nothing.
func (in *injector) kill() {
	in.isDead.Store(true)
	in.stop(run.ErrKilled)
	in.mu.Lock()
	links := in.links
	in.mu.Unlock()
	for _, l := range links {
		l.connections.CloseAll()
	}
}

// whileAlive returns a writer that drops what the run writes after it has been killed.
func (in *injector) whileAlive(w io.Writer) io.Writer { return mortalWriter{w: w, in: in} }

type mortalWriter struct {
	w  io.Writer
	in *injector
}

func (m mortalWriter) Write(p []byte) (int, error) {
	if m.in.isDead.Load() {
		return len(p), nil
	}
	return m.w.Write(p)
}

// killRunbooks kills those that are running, and returns how many.
func (s *stage) killRunbooks() int {
	var running []*injector
	s.locked(func() { running = slices.Collect(maps.Keys(s.running)) })
	for _, in := range running {
		in.kill()
	}
	return len(running)
}

// recoverRun does what the trial's fault says for a run that it has killed, and judges that.
func (s *stage) recoverRun(
	ctx context.Context, book runbook, current *runbookRun, earlier commandsByCluster,
) (ending, error) {
	planned, baseline := s.trial.fault, s.trial.baselineOf(current)
	hadSucceeded := s.recordOf(ctx, current).Ended == journal.Succeeded
	if planned.hasLock {
		s.trial.deferredStruck.Store(false) // what was cut short is on record
		book.recovery = planned.recovery()
	}
	end, err := s.attempt(ctx, book, current)
	if err != nil {
		return end, err
	}
	current.succeeded = end.result.ExitCode == 0
	if err := s.judgeEnd(ctx, current, end.failure, earlier); err != nil {
		return end, err
	}
	switch {
	case end.wasKilled, end.failedWith(journal.ErrEarlierRun):
		// kstar has said that a person is needed, or that the run must be rolled back, which is another trial.
	case end.failedWith(journal.ErrNotCaughtUp):
		s.trial.find(leftBroken, placeOf(end.failure), "%s", withHint(end.failure))
	case book.recovery == runtime.RollBack && end.failure != nil && baseline.succeeded:
		s.trial.find(leftBroken, placeOf(end.failure), "the roll-back fails, so its record stays: %s", withHint(end.failure))
	case book.recovery == runtime.RollBack:
		if !hadSucceeded {
			_ = s.checkAfterFailure() // it is a finding, and the trial is over either way
		}
	case end.result.ExitCode != baseline.end.result.ExitCode:
		if !current.succeeded {
			_ = s.checkAfterFailure()
		}
	default:
		// The test goes on. A second attempt need not print what one whole run does, so it gets the words of that.
		end.stdout, end.stderr, end.failure = baseline.end.stdout, baseline.end.stderr, baseline.end.failure
		if !current.succeeded {
			return end, s.checkAfterFailure()
		}
		return end, nil
	}
	return end, s.trial.finish()
}

// hasCleanedUp reports whether a run that has failed has had its chance to. One that has been killed has not, nor one
// that has ended before it could take over the deferred calls of such a run.
func (s *stage) hasCleanedUp(ctx context.Context, failed *runbookRun, end ending) bool {
	if end.wasKilled || end.failedWith(journal.ErrEarlierRun) {
		return false
	}
	return failed.recovery == "" || failed.callsLock() && len(s.recordOf(ctx, failed).Deferred) == 0
}

// recordOf returns what is in the lock of a run, which may be nothing.
func (s *stage) recordOf(ctx context.Context, r *runbookRun) *core.Lock {
	if client, err := s.own.client(r.lockContext); err == nil && r.callsLock() {
		if lock, err := client.GetLock(ctx, r.lock.Namespace, r.lock.Name); err == nil {
			return lock
		}
	}
	return &core.Lock{}
}

func withHint(err error) string { return strings.TrimSpace(err.Error() + "\n" + fault.HintOf(err)) }
