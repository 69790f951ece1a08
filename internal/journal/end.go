package journal

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/preview"
	"github.com/kstar-run/kstar/internal/run"
)

// EndMain notes how main has ended: with a cause, or with "" in success. An attempt that has not deferred again what
// the record lists does not count as the end of the run. It reports whether the record should be confirmed now, as it
// must be before a run that has succeeded can rely on no other rolling it back.
func (j *Journal) EndMain(cause string) (needsConfirming bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.mainHasEnded = true
	if j.lease == nil {
		return false
	}
	hadCallsDue, hasSucceeded := len(j.record.Due()) > 0, cause == "" && !j.IsRollingBack()
	j.withholds = len(j.awaited()) > 0
	if j.withholds {
		return false
	}
	for _, call := range j.record.Deferred {
		call.Finished = call.Finished || call.OnFailure && hasSucceeded
	}
	j.record.Ended = cmp.Or(j.record.Ended, cause, Succeeded)
	j.store()
	return hadCallsDue
}

// Release ends the run, after its deferred calls. It gives up the lock, and leaves the record there if a later run
// needs to know of it. Its error fails the run.
func (j *Journal) Release(ctx context.Context, hasFailed bool) error {
	j.mu.Lock()
	lease, keep, err := j.lease, false, j.unfinishedRecovery(hasFailed)
	if lease != nil {
		keep = j.conclude(ctx, hasFailed || err != nil)
		j.store()
	}
	j.mu.Unlock()
	if lease == nil {
		return err
	}
	ctx = run.With(ctx, func(r *run.Run) { r.Site = run.CallSite{File: j.site.File, Line: j.site.Line, Deferred: true} })
	if err := lease.Release(ctx, keep); err != nil {
		return err
	}
	if j.isCaughtUp && !hasFailed {
		outcome := "rolled back, with "
		if j.record.Ended == Succeeded {
			outcome = "main had succeeded, and its remaining deferred calls have now been made: "
		}
		j.options.Logger.InfoContext(ctx, outcome+listCalls(j.inherited.Due()))
	}
	if keep && preview.Of(ctx) == nil {
		j.options.Logger.InfoContext(ctx, fmt.Sprintf("the run has left its record in the lock %q: %s",
			j.name, j.record.choices()))
	}
	return err
}

// unfinishedRecovery returns an error if the script has not let the run do what its flag asks.
func (j *Journal) unfinishedRecovery(hasFailed bool) error {
	passedOver := slices.IndexFunc(j.options.Redo, func(name string) bool { return j.steps[name] == nil })
	switch {
	case j.lease == nil && j.options.Recovery != "" && !j.isCaughtUp:
		return fault.New(fault.Invalid, "--%s needs a lock, and the script has ended without one", j.options.Recovery).
			WithHint("call lock first: only a run that holds one has a record")
	case passedOver >= 0 && !hasFailed:
		return fault.New(fault.Invalid, "the step %q was to be redone, and the script has not come to it",
			j.options.Redo[passedOver]).WithHint("redo the step around it too, if there is one")
	case j.withholds:
		return fault.Reword(ErrNotCaughtUp, fault.Conflict,
			"the earlier attempt's remaining deferred calls have not been made, as the script has not deferred again %s",
			j.describeAwaited()).WithHint("take what such a call depends on from remember; if only its values differ, add "+
			"--accept FILE:LINE; or make the calls by hand, and then: kstar locks --forget %s", j.name)
	case j.lease != nil && j.options.Recovery == Resume && !hasFailed && !j.stepHasChanged && len(j.passedOver()) > 0:
		// As after a no to confirm, or a check that takes the first step's change for the whole job.
		return fault.Reword(ErrNotCaughtUp, fault.Conflict, "the run is not known to be complete, as the script has "+
			"returned before it has come again to these steps of its record: %s", list(j.passedOver(), ", ")).
			WithHint("take what the script decides by from remember; if the run is complete: kstar locks --forget %s", j.name)
	}
	return nil
}

// passedOver names the steps of earlier attempts that have changed something, and to which this one has not come.
func (j *Journal) passedOver() (names []string) {
	for _, step := range j.record.Steps {
		if j.steps[step.Name] == nil && step.Changed && len(step.Within) == 0 {
			names = append(names, strconv.Quote(step.Name))
		}
	}
	return names
}

// conclude gives the record its last state, and reports whether it is to be kept.
func (j *Journal) conclude(ctx context.Context, hasFailed bool) (keep bool) {
	if j.inherited != nil && !j.hasChanged && (j.withholds || hasFailed && len(j.inherited.Due()) == 0) {
		j.record = j.inherited
		return true
	}
	if hasFailed || j.IsRollingBack() && j.record.Ended != Succeeded {
		return len(j.record.Due()) > 0 || slices.ContainsFunc(j.record.Steps, func(s *Step) bool { return s.Changed })
	}
	if !j.IsRollingBack() {
		j.warnOfDoubts(ctx)
	}
	return false
}

// warnOfDoubts names what is dropped with the record of a run that has succeeded, although it is not settled.
func (j *Journal) warnOfDoubts(ctx context.Context) {
	var unknown []string
	for _, step := range j.record.Steps {
		if step.State == Unknown && step.Reason != undone {
			unknown = append(unknown, strconv.Quote(step.Name))
		}
	}
	j.warnOf(ctx, "has not come again to these steps of its record", j.passedOver())
	j.warnOf(ctx, "has had these steps, whose outcome is not known", unknown)
	j.warnOf(ctx, "has gone on after these deferred calls, which have failed", namesOf(j.record.Due()))
}

func (j *Journal) warnOf(ctx context.Context, what string, names []string) {
	if len(names) > 0 {
		j.options.Logger.WarnContext(ctx, "the script has succeeded, but "+what+": "+list(names, ", "))
	}
}

// Abandon ends the renewals of a lock that has not been released.
func (j *Journal) Abandon() {
	if lease := j.currentLease(); lease != nil {
		lease.Abandon()
	}
}
