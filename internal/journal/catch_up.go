package journal

import (
	"cmp"
	"slices"

	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
)

// An attempt has caught up with the earlier ones once it has deferred again each call that is due, and those calls have
// the values that they had last. Until then it makes none of them at the end of main.

// awaited returns the calls with which this attempt has yet to catch up.
func (j *Journal) awaited() []*Deferred {
	awaited := unfinishedOf(j.unmatched)
	for _, call := range j.waiting {
		if call.isBehind {
			awaited = append(awaited, call.entry)
		}
	}
	return awaited
}

// match returns the call of an earlier attempt that is now deferred again, or nil. If the script is the same and the
// call is not, that has been made from what the earlier attempt has changed, as from the replicas after a scale-down.
func (j *Journal) match(again *Deferred) (earlier *Deferred, _ error) {
	isSame := func(d *Deferred) bool { return d.isAlike(again) && (d.Item == again.Item || j.isAccepted(d)) }
	// Within a scope or parallel, another call of the function is likely to be that of another item.
	isInItsPlace := func(d *Deferred) bool {
		return again.isOfSameFunction(d) && !d.Finished && d.Item == "" && again.Item == ""
	}
	for _, fits := range []func(*Deferred) bool{
		func(d *Deferred) bool { return isSame(d) && !d.Finished },
		isSame,
		func(d *Deferred) bool { return isInItsPlace(d) && j.isAccepted(d) },
	} {
		if at := slices.IndexFunc(j.unmatched, fits); at >= 0 {
			earlier = j.unmatched[at]
			j.unmatched = slices.Delete(j.unmatched, at, at+1)
			return earlier, nil
		}
	}
	for _, d := range j.unmatched {
		if isInItsPlace(d) && d.Source == again.Source {
			return nil, fault.Reword(ErrNotCaughtUp, fault.Conflict,
				"this is not the call that an earlier attempt has deferred as %s: a value that it uses differs", d).
				WithHint("take such values from remember; if the call is right as it is now, add --accept %s", d.Site)
		}
	}
	return nil, nil
}

func (j *Journal) isAccepted(d *Deferred) bool { return slices.Contains(j.options.Accept, d.Site) }

// takeOver makes the call the one that an earlier attempt has deferred.
func (c *Call) takeOver(earlier *Deferred) {
	j := c.journal
	if !j.isAccepted(earlier) {
		c.entry.Latest, c.entry.Recurs = earlier.Latest, earlier.Recurs
	}
	*earlier = *c.entry
	c.entry, c.isInherited, c.isBehind = earlier, true, earlier.Latest != ""
	j.store()
	j.stopIfCaughtUp()
}

// Refresh notes the values that the deferred calls have now, as a list that one has captured may have grown. The
// runtime calls it before each step, defer and builtin that may change something, and at the end of a scope or of main.
func (j *Journal) Refresh() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.lease == nil || j.mainHasEnded {
		return
	}
	isAny := false
	for _, call := range j.waiting {
		isAny = call.refresh() || isAny
	}
	if isAny {
		j.store()
	}
	j.stopIfCaughtUp()
}

// refresh reports whether it has changed the record.
func (c *Call) refresh() bool {
	j := c.journal
	c.latest = j.record.digest(c.values())
	if c.latest == c.entry.Values {
		c.latest = ""
	}
	recurs := c.latest != "" && c.seen[c.latest]
	c.seen[c.latest] = true
	switch {
	case j.IsRollingBack() || c.isBehind:
		c.isBehind = c.lacksValues()
	case c.latest != c.entry.Latest:
		c.entry.Latest, c.entry.Recurs = c.latest, recurs
		j.replaceFailed(c.entry)
		return true
	}
	return false
}

// lacksValues reports whether the call has yet to get those that it had last. A list that is filled and emptied for
// each item has the same values many times, and in a resumed run only the last of those counts.
func (c *Call) lacksValues() bool {
	return c.latest != c.entry.Latest || c.entry.Recurs && c.journal.lastStep != nil
}

// comeToStep notes whether a resumed run has reached the last step of its record, or is skipping one around that.
func (j *Journal) comeToStep(name string, isDone bool) {
	last := j.lastStep
	hasCome := last != nil && (last.Name == name || isDone && slices.Contains(last.Within, name))
	if !hasCome {
		return
	}
	j.lastStep = nil
	for _, call := range j.waiting {
		call.isBehind = call.isBehind && call.lacksValues()
	}
}

// stopIfCaughtUp ends the main of a roll-back.
func (j *Journal) stopIfCaughtUp() {
	if j.IsRollingBack() && len(j.awaited()) == 0 {
		j.isCaughtUp = true
		j.options.Stop(ErrRollBack)
	}
}

// IsCaughtUp reports whether a roll-back has stopped main because it needs no more of it.
func (j *Journal) IsCaughtUp() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.isCaughtUp
}

// describeAwaited names those calls, and says what is missing of each.
func (j *Journal) describeAwaited() string {
	var names []string
	for _, call := range j.awaited() {
		name := call.String()
		switch {
		case !slices.Contains(j.unmatched, call):
			name += " with the values that it had last"
		case call.Source != j.source:
			name += " with the name and the values that it had before the script was edited"
		case call.Item != "":
			name += " within the function and for the item that it had"
		}
		names = append(names, name)
	}
	return list(names, ", ")
}

// refuseInRollBack ends a roll-back at a change of main's. In parallel it ends only that item, since the calls that are
// awaited may all be those of the others.
func (j *Journal) refuseInRollBack(at position, e *effect.Effect) error {
	err := fault.Reword(ErrNotCaughtUp, fault.Denied,
		"a roll-back makes only deferred calls, and the script has come to a change (%s) before it has deferred again %s",
		cmp.Or(e.What, e.Name), j.describeAwaited()).
		WithHint("the record is kept; put that change into a step, which a roll-back passes over, or move the defer " +
			"above it; if it changes nothing, pass read_only=True")
	if !at.inParallel {
		j.options.Stop(err)
	}
	return err
}

// MustWait reports whether the call is not to be made now, as it lacks its values, or as others that an earlier attempt
// has deferred may have to come first. In a scope it then waits for the end of main, and there for another attempt.
func (c *Call) MustWait() bool {
	if c == nil {
		return false
	}
	j := c.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	return c.isInherited && !c.hasBegun && (c.isBehind || j.withholds || j.IsRollingBack() && !j.mainHasEnded)
}
