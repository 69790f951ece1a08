package journal

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"os/user"
	"slices"
	"strings"
	"time"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run"
)

// maxSilence is how long a done step is trusted once its run has gone silent. A backup of last week is not the one
// that a migration needs today.
const maxSilence = 12 * time.Hour

// A Claim is a run's call of lock, for package lease to carry out.
type Claim struct {
	journal *Journal
	// Holder names the run's process for people.
	Holder     string
	invocation string
}

// Lock has take get the lock of that name in that namespace. A Lease of nil means that the claim's [Claim.Decide] has
// wanted none.
func (j *Journal) Lock(ctx context.Context, namespace, name string, take func(Claim) (Lease, error)) error {
	if err := checkPublic(ctx, name); err != nil {
		return err
	}
	if err := j.beginLocking(name); err != nil {
		return err
	}
	r := run.From(ctx)
	lease, err := take(Claim{journal: j, Holder: cmp.Or(r.Hooks.Holder, thisProcess()), invocation: r.ID})

	j.mu.Lock()
	defer j.mu.Unlock()
	j.isLocking = false
	switch {
	case err != nil:
		return err
	case lease == nil:
		j.options.Logger.InfoContext(ctx, fmt.Sprintf(
			"there is no deferred call to roll back for the lock %q in the namespace %q", name, namespace))
		j.stopIfCaughtUp()
		return nil
	}
	j.lease, j.site, j.source = lease, r.Site, j.record.digest(j.options.Source())
	if j.inherited != nil {
		j.unmatched = slices.Clone(j.record.Deferred)
		j.options.Logger.InfoContext(ctx, fmt.Sprintf("taking over the run of %s, which was %s",
			j.inherited.Holder, j.inherited.Progress()))
	}
	if steps := j.record.Steps; len(steps) > 0 && j.options.Recovery == Resume {
		j.lastStep = steps[len(steps)-1]
	}
	if j.inherited == nil && j.options.Recovery == Resume {
		j.options.Logger.InfoContext(ctx, fmt.Sprintf(
			"there is no run to resume for the lock %q in the namespace %q, so this one starts anew", name, namespace))
	}
	if j.IsRollingBack() && slices.ContainsFunc(j.record.Steps, func(s *Step) bool { return s.Reason == unfinished }) {
		j.options.Logger.WarnContext(ctx, "that run was cut short in a step, whose command may still be running")
	}
	return nil
}

func (j *Journal) beginLocking(name string) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case j.lease != nil || j.isLocking:
		return fault.New(fault.Invalid, "a run takes one lock, and this one has called lock(%q) before", j.name)
	case j.firstAct != "":
		return fault.New(fault.Invalid, "the run has come to %s before its lock, so no record would have that", j.firstAct).
			WithHint("call lock first")
	}
	j.name, j.isLocking, j.watched = name, true, nil
	return nil
}

func thisProcess() string {
	host, _ := os.Hostname() // it is only for people
	if current, err := user.Current(); err == nil {
		host = current.Username + "@" + host
	}
	return fmt.Sprintf("%s (pid %d)", host, os.Getpid())
}

// Lose stops the script, as its lock is no longer its own.
func (c Claim) Lose(cause error) { c.journal.options.Stop(cause) }

// Watch is told of each record that is seen during the wait for the lock.
func (c Claim) Watch(found *Found) {
	c.journal.mu.Lock()
	defer c.journal.mu.Unlock()
	if c.journal.watched == nil && !found.IsEmpty() {
		c.journal.watched = found.Record
	}
}

// IsGoingOn reports whether [Claim.Decide] has chosen to go on with the record that it was given.
func (c Claim) IsGoingOn() bool {
	c.journal.mu.Lock()
	defer c.journal.mu.Unlock()
	return c.journal.inherited != nil
}

// Decide returns the record with which the run takes its lock, or nil if it is to take none. found is that of a run
// which has ended or gone silent, or nil. now is the API server's time, and is needed only if something was found.
func (c Claim) Decide(found *Found, now time.Time) (record []byte, _ error) {
	j := c.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	j.inherited = nil
	recovery, hasCallsDue := j.options.Recovery, found != nil && len(found.Due()) > 0
	switch {
	case recovery == RollBack && !hasCallsDue:
		return nil, nil
	case recovery == Resume && j.watched != nil && (found == nil || !found.isSameAttempt(j.watched)):
		// To start from nothing would do that run's steps again.
		return nil, fault.Reword(ErrEarlierRun, fault.Conflict,
			"the run in the lock %q has been finished or taken over while this one was waiting to resume it", j.name).
			WithHint("see what has been done before you start the script again")
	case found == nil || found.IsEmpty() || recovery == Restart && !hasCallsDue:
		j.record = &Record{Version: formatVersion, Script: j.options.Script, Salt: rand.Text()}
	case recovery == "" || recovery == Restart || recovery == Resume && hasCallsDue && found.Ended != "":
		return nil, fault.Reword(ErrEarlierRun, fault.Conflict, "an earlier run has left its record in the lock %q:%s",
			j.name, found.Describe()).WithHint("%s", found.choices())
	default:
		if err := j.inherit(found); err != nil {
			return nil, err
		}
	}
	if recovery == Resume {
		if err := j.prepareToResume(now); err != nil {
			return nil, err
		}
	}
	j.record.Holder, j.record.Invocation, j.record.Since = c.Holder, c.invocation, time.Now().UTC().Truncate(time.Second)
	j.record.Arguments = map[string]string{}
	for name, value := range j.arguments {
		j.record.Arguments[name] = j.record.digest(value)
	}
	return j.record.encode(), nil
}

// inherit makes a copy of the record that was found this attempt's, if both are attempts at one run.
func (j *Journal) inherit(found *Found) error {
	var differing, added []string
	for _, name := range slices.Sorted(maps.Keys(j.arguments)) {
		if earlier, isKnown := found.Arguments[name]; !isKnown {
			added = append(added, name)
		} else if earlier != found.digest(j.arguments[name]) {
			differing = append(differing, name)
		}
	}
	if len(j.arguments)-len(added) < len(found.Arguments) { // an edit may add or remove a parameter, but not rename one
		differing = append(differing, added...)
	}
	switch {
	case found.Script != j.options.Script:
		return fault.Reword(ErrEarlierRun, fault.Conflict, "the record in the lock %q is not one of %s:%s",
			j.name, j.options.Script, found.Describe()).WithHint("run the script that has left it")
	case len(differing) > 0:
		return fault.Reword(ErrEarlierRun, fault.Conflict,
			"the record in the lock %q is of a run whose argument %s was another:%s",
			j.name, strings.Join(differing, " and "), found.Describe()).WithHint("give the arguments that it had")
	}
	for _, site := range j.options.Accept {
		if !slices.ContainsFunc(found.Due(), func(d *Deferred) bool { return d.Site == site }) {
			return fault.New(fault.Invalid, "the record in the lock %q has no deferred call at %s", j.name, site).
				WithHint("its calls are: %s", listCalls(found.Due()))
		}
	}
	inherited := *found.Record
	inherited.SilentSince = cmp.Or(inherited.SilentSince, found.Written)
	record, err := Decode(j.name, inherited.encode())
	j.inherited, j.record = &inherited, record
	return err
}

// prepareToResume settles each step as done or open, or else says which need a person.
func (j *Journal) prepareToResume(now time.Time) error {
	r := j.record
	r.Deferred, r.Ended = r.Due(), ""
	var names, unknown []string
	for _, step := range r.Steps {
		names = append(names, fmt.Sprintf("%q", step.Name))
		switch {
		case slices.Contains(j.options.Redo, step.Name):
			step.State, step.Reason, step.Files = Open, "", nil
		case slices.Contains(j.options.Skip, step.Name):
			step.State, step.Reason, step.Files = Done, "", nil
		case step.State == Done && missingFile(step) != "":
			step.State, step.Reason = Unknown, fileMissing
		case step.State == Done && now.Sub(r.SilentSince) > maxSilence:
			step.State, step.Reason = Unknown, tooOld
		}
		if step.State == Unknown {
			unknown = append(unknown, fmt.Sprintf("%q %s", step.Name, step.Explanation()))
		}
	}
	for _, name := range slices.Concat(j.options.Redo, j.options.Skip) {
		if r.step(name) == nil {
			return fault.New(fault.Invalid, "the record in the lock %q has no step %q", j.name, name).
				WithHint("its steps are: %s", list(names, ", "))
		}
	}
	if len(unknown) > 0 {
		return fault.Reword(ErrEarlierRun, fault.Lost, "the run cannot go on, as it is not known whether these steps hold:"+
			"\n  %s", strings.Join(unknown, "\n  ")).
			WithHint("look at what each has done, and whether its command still runs; " +
				"then add --redo STEP to run it again, or --skip STEP if it is complete")
	}
	for _, step := range r.Steps {
		if step.State != Done {
			continue
		}
		if err := j.dropCallsWithin(step.Name, r.Due()); err != nil {
			return err
		}
	}
	return nil
}

// missingFile returns the first that a step has written and that cannot be found, or "".
func missingFile(step *Step) string {
	for _, path := range step.Files {
		if _, err := os.Stat(path); err != nil {
			return path
		}
	}
	return ""
}
