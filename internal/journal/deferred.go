package journal

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run"
)

// A Call is a deferred call that the record has. Its journal's mutex guards it. A nil Call is one that no record has,
// and its methods do nothing.
type Call struct {
	journal *Journal
	entry   *Deferred
	at      position // where it was deferred
	values  func() string
	// latest is the [Deferred.Latest] of those values at the last refresh, and seen has each that they have had.
	latest string
	seen   map[string]bool
	// isInherited is whether an earlier attempt has deferred it too, and isBehind whether its values have yet to become
	// what they last were then.
	isInherited, isBehind bool

	hasBegun       bool
	followsFailure bool
	// open counts the call itself, and those that it defers in turn. It has finished only when they all have.
	open      int
	hasFailed bool
}

// CheckDefer refuses a defer that would be lost when the step around it is skipped.
func (j *Journal) CheckDefer(ctx context.Context) error {
	if at := j.positionIn(ctx); at.isBare {
		return fault.New(fault.Invalid, "a call that the step %q defers would be lost when that is skipped", at.step.name).
			WithHint("defer it before the step; or if it is due at the step's end, write step(name, scope, fn)")
	}
	return nil
}

// Defer notes a call of a function. values returns any text that stands for all that the call would now work with, and
// is called only from here and from [Journal.Refresh]. isDue says whether to make the call, whatever the error. A
// roll-back makes none that has finished, or was never deferred.
func (j *Journal) Defer(
	ctx context.Context, function string, onFailure bool, values func() string,
) (_ *Call, isDue bool, _ error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	at, site := j.positionIn(ctx), run.From(ctx).Site
	switch {
	case j.lease == nil:
		err := j.actWithoutLock("a deferred call (" + function + ")")
		return nil, err == nil, err
	case at.call != nil:
		at.call.open++
		return at.call, true, nil
	}
	entry := &Deferred{
		Function: function, OnFailure: onFailure, Values: j.record.digest(values()), Source: j.source,
		Site: fmt.Sprintf("%s:%d", path.Base(site.File), site.Line),
	}
	for step := at.step; step != nil; step = step.outer {
		entry.Steps = append(entry.Steps, step.name)
	}
	if at.item != "" {
		entry.Item = j.record.digest(at.item)
	}
	call := &Call{journal: j, entry: entry, at: at, values: values, seen: map[string]bool{}, open: 1}
	earlier, err := j.match(entry)
	if err != nil || earlier == nil && j.IsRollingBack() || earlier != nil && earlier.Finished {
		return nil, false, err
	}
	j.waiting = append(j.waiting, call)
	j.replaceFailed(entry)
	if earlier != nil {
		call.takeOver(earlier)
		return call, true, nil
	}
	j.record.Deferred = append(j.record.Deferred, entry)
	return call, true, j.storeIfItFits("this deferred call", func() { j.remove(entry) })
}

// replaceFailed lets a call that is due take the place of the same one that has failed, as under retry.
func (j *Journal) replaceFailed(due *Deferred) {
	isSame := func(failed *Deferred) bool {
		return failed.isAlike(due) && failed.Item == due.Item && failed.Latest == due.Latest
	}
	if at := slices.IndexFunc(j.failed, isSame); at >= 0 {
		j.remove(j.failed[at])
		j.failed = slices.Delete(j.failed, at, at+1)
	}
}

func (j *Journal) remove(entry *Deferred) {
	j.record.Deferred = slices.DeleteFunc(j.record.Deferred, func(d *Deferred) bool { return d == entry })
}

// dropCallsWithin is for a step that is done, and so will not defer anything again. A call that is awaited stays,
// unless a person has accepted it.
func (j *Journal) dropCallsWithin(step string, awaited []*Deferred) error {
	stranded := slices.DeleteFunc(awaited, func(d *Deferred) bool { return !isWithin(step)(d) || j.isAccepted(d) })
	isDropped := func(d *Deferred) bool { return isWithin(step)(d) && !slices.Contains(stranded, d) }
	j.record.Deferred = slices.DeleteFunc(j.record.Deferred, isDropped)
	j.unmatched = slices.DeleteFunc(j.unmatched, isDropped)
	if len(stranded) == 0 {
		return nil
	}
	return fault.Reword(ErrNotCaughtUp, fault.Conflict,
		"the step %q cannot be left behind, as what an earlier attempt has deferred there is not finished: %s",
		step, listCalls(stranded)).
		WithHint("--roll-back makes such a call, and so does --redo, if the step defers it again with the same values; "+
			"or make it by hand, and add --accept %s", stranded[0].Site)
}

func isWithin(step string) func(*Deferred) bool {
	return func(d *Deferred) bool { return slices.Contains(d.Steps, step) }
}

// Begin returns the context in which to make the call.
func (c *Call) Begin(ctx context.Context, followsFailure bool) context.Context {
	if c == nil {
		return ctx
	}
	j := c.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	if !c.hasBegun {
		c.hasBegun, c.followsFailure = true, followsFailure
		c.stopWaiting()
	}
	if c.entry.Finished { // it is one of on_failure, and a deferred call has failed after main has succeeded
		c.entry.Finished = false
		j.store()
	}
	at := c.at
	at.call, at.isBare = c, false
	if j.mainHasEnded {
		at.step = nil
	}
	return j.moveTo(ctx, at)
}

func (c *Call) stopWaiting() {
	c.journal.waiting = slices.DeleteFunc(c.journal.waiting, func(other *Call) bool { return other == c })
}

// undoSteps makes the done steps unknown, as a change by this call may undo any. While nothing has failed, the cleaning
// up of a scope is part of the run's progress, and undoes none. Within a step that a person must look at anyway, it
// undoes only the steps inside that one.
func (c *Call) undoSteps() {
	j, within, isAny := c.journal, "", false
	steps := slices.Collect(maps.Values(j.steps))
	if !j.mainHasEnded && !c.followsFailure && !slices.ContainsFunc(steps, func(s *StepCall) bool { return s.hasFailed }) {
		return
	}
	for _, step := range steps {
		step.staysUnknown = step.staysUnknown || step.hasEnded && step.underWay > 0
	}
	if c.at.step != nil {
		if own := j.record.step(c.at.step.name); own != nil && own.State == Unknown {
			within = own.Name
		}
	}
	for _, step := range j.record.Steps {
		if step.State == Done && (within == "" || slices.Contains(step.Within, within)) {
			step.State, step.Reason, isAny = Unknown, undone, true
		}
	}
	if isAny {
		j.store()
	}
}

// End notes that the call has ended, or is not due after all. One that has failed stays due, for a roll-back. End
// reports whether the record should be confirmed now, which it need not be if the run is about to release its lock.
func (c *Call) End(hasFailed bool) (needsConfirming bool) {
	if c == nil {
		return false
	}
	j := c.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	c.stopWaiting()
	c.open--
	c.hasFailed = c.hasFailed || hasFailed
	switch {
	case c.open > 0:
		return false
	case c.hasFailed:
		j.failed = append(j.failed, c.entry)
		return false
	}
	c.entry.Finished = true
	if !j.mainHasEnded { // or a loop over scopes would fill the record
		j.remove(c.entry)
	}
	j.store()
	return !j.mainHasEnded || len(j.record.Due()) > 0
}
