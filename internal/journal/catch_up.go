package journal

import (
	"cmp"
	"slices"

	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
)

// A call of this attempt takes over one of an earlier attempt at the moment when it has the values which that had last.
// Until then it is another call. The attempt has caught up once it has taken over each call that is due, and before that
// it makes none of them at the end of main.

// awaited returns the calls with which this attempt has yet to catch up.
func (j *Journal) awaited() []*Deferred { return unfinishedOf(j.unmatched) }

// findEarlier is for a call that is just being deferred. If the script is the same and the call is not, that has been
// made from what the earlier attempt has changed, as from the replicas after a scale-down.
func (c *Call) findEarlier() error {
	j, again := c.journal, c.entry
	if slices.ContainsFunc(j.unmatched, again.isSame) {
		c.takeOver(func(d *Deferred) bool { return c.isLike(d) || again.isSame(d) && j.isAccepted(d) })
		return nil
	}
	// Within a scope or parallel, another call of the function is likely to be that of another item.
	isInItsPlace := func(d *Deferred) bool { return again.isOfSameFunction(d) && !d.Nested && !again.Nested }
	c.takeOver(func(d *Deferred) bool { return isInItsPlace(d) && j.isAccepted(d) })
	for _, d := range j.awaited() {
		if !c.isInherited && isInItsPlace(d) && d.Source == again.Source {
			return fault.Reword(ErrNotCaughtUp, fault.Conflict,
				"this is not the call that an earlier attempt has deferred as %s: a value that it uses differs", d).
				WithHint("take such values from remember; if the call is right as it is now, add --accept %s", d.Site)
		}
	}
	return nil
}

func (j *Journal) isAccepted(d *Deferred) bool { return slices.Contains(j.options.Accept, d.Site) }

// isLike reports whether the call has now the values that d had last.
func (c *Call) isLike(d *Deferred) bool { return c.entry.isSame(d) && c.latest == d.Latest }

// takeOver puts the call in the place of the first that is awaited and fits, if there is one.
func (c *Call) takeOver(fits func(*Deferred) bool) {
	j := c.journal
	at := slices.IndexFunc(j.unmatched, func(d *Deferred) bool { return !d.Finished && fits(d) })
	if at < 0 {
		return
	}
	earlier := j.unmatched[at]
	j.unmatched = slices.Delete(j.unmatched, at, at+1)
	j.remove(c.entry)
	*earlier = *c.entry
	earlier.Latest = c.latest
	c.entry, c.isInherited = earlier, true
}

// replaceFailed drops a like call that has failed in this attempt, as under retry.
func (c *Call) replaceFailed() {
	j := c.journal
	if at := slices.IndexFunc(j.failed, c.isLike); at >= 0 {
		j.remove(j.failed[at])
		j.failed = slices.Delete(j.failed, at, at+1)
	}
}

// Refresh notes the values that the deferred calls have now, as a list that one has captured may have grown. The
// runtime calls it before each step, each builtin that may change something, and the end of a scope or of main.
func (j *Journal) Refresh() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.lease == nil || j.mainHasEnded {
		return
	}
	for _, call := range j.waiting {
		latest := j.record.digest(call.values())
		if latest == call.entry.Values {
			latest = ""
		}
		if latest == call.latest {
			continue
		}
		call.latest = latest
		call.takeOver(call.isLike)
		if !j.IsRollingBack() {
			call.entry.Latest = latest
			call.replaceFailed()
			j.store()
		}
	}
	j.stopIfCaughtUp()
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
		case call.Latest != "":
			name += " with the values that it had last"
		case call.Source != j.source:
			name += " with the name and the values that it had before the script was edited"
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

// MustWait reports whether the call is not to be made now, as others that an earlier attempt has deferred may have to
// come first. In a scope it then waits for the end of main, and there for another attempt. A roll-back never makes one
// that has taken over none.
func (c *Call) MustWait() bool {
	if c == nil {
		return false
	}
	j := c.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case c.hasBegun:
		return false
	case c.isInherited:
		return j.withholds || j.IsRollingBack() && !j.mainHasEnded
	}
	return j.IsRollingBack() || j.withholds && c.mayTakeOver()
}

// mayTakeOver reports whether the call has begun like one that is awaited.
func (c *Call) mayTakeOver() bool { return slices.ContainsFunc(c.journal.awaited(), c.entry.isSame) }
