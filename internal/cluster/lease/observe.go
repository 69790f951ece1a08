package lease

import (
	"context"
	"time"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/journal"
	"github.com/kstar-run/kstar/internal/run/clock"
)

const pollPeriod = time.Second

// An observer finds out whether the holder of a Lease is alive. It polls, so that it needs no right to watch, and so
// that each answer is the Lease as it is now.
type observer struct {
	store
	// deadline is until when it waits for a holder that is alive.
	deadline time.Time
	// identity, if any, is that of a write of its own which may have taken the lock.
	identity string
	// check refuses a Lease that must not be touched, whoever holds it.
	check func(*lease) error

	last       *lease // nil if there was none
	quietSince time.Time
	hasTold    bool
}

// awaitSilence returns the Lease once it is nobody's, its holder is silent, or it is the observer's own. It returns nil
// if there is none.
func (o *observer) awaitSilence(ctx context.Context) (*lease, error) {
	for {
		asked, current, err := o.look(ctx)
		if err != nil || o.identity != "" && current.holder() == o.identity {
			return current, err
		}
		earlier := o.last
		o.last = current
		if earlier == nil || !current.isSameRenewal(earlier) {
			o.quietSince = time.Now()
			if err := o.judgeChange(earlier, current); err != nil {
				return nil, err
			}
		}
		if current.holder() == "" || asked.Sub(o.quietSince) >= silence {
			return current, nil
		}
		if !o.hasTold {
			o.hasTold = true
			o.client.Inform(ctx, "the lock %q is held by %s, so kstar waits up to %s for a sign of life",
				o.at.Name, current.holderName(), silence)
		}
		if clock.Sleep(ctx, pollPeriod) != nil {
			return nil, fault.Interrupted(ctx, "waiting for the lock %q", o.at.Name)
		}
	}
}

// look reads the Lease, through an outage too. The holder may not have been able to renew it either, so its silence
// then counts from the outage's end.
func (o *observer) look(ctx context.Context) (asked time.Time, current *lease, err error) {
	hasFailed := false
	err = o.newRetrier().Do(ctx, func() (done bool, err error) {
		asked = time.Now()
		current, err = o.get(ctx)
		hasFailed = hasFailed || err != nil
		return err == nil, err
	})
	if hasFailed {
		o.quietSince = time.Now()
	}
	return asked, current, err
}

// judgeChange returns the error with which the wait ends, if the change from one reading to the next calls for one.
// That a holder has let go is a sign of life too: a run that was started twice must not run twice because it is quick.
func (o *observer) judgeChange(earlier, current *lease) error {
	if current != nil {
		if err := o.check(current); err != nil {
			return err
		}
	}
	if earlier == nil || time.Now().Before(o.deadline) {
		return nil
	}
	if current.holder() != "" {
		var description string
		if found, err := current.found(); err == nil {
			description = ":" + found.Describe()
		}
		return fault.Reword(journal.ErrEarlierRun, fault.Conflict, "the lock %q is held by a run that is alive%s",
			o.at.Name, description).WithHint("try again when that has ended, or give lock a longer wait")
	}
	return fault.Reword(journal.ErrEarlierRun, fault.Conflict,
		"the lock %q was held a moment ago, and has just been released or deleted", o.at.Name).
		WithHint("see what that run has done before you start this one again")
}
