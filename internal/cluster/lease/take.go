package lease

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/journal"
	"github.com/kstar-run/kstar/internal/preview"
)

// Take gets a lock for the script's run behind ctx, which releases it at its end. It waits for up to wait for a holder
// that is alive, and for as long as it takes to see whether one is.
func Take(ctx context.Context, c *api.Client, namespace, name string, wait time.Duration) error {
	j := journal.Of(ctx)
	if j == nil {
		return fault.New(fault.Invalid, "a lock belongs to the run of a script, and this call is part of none")
	}
	s, err := locate(ctx, c, namespace, name)
	if err != nil {
		return err
	}
	return j.Lock(ctx, s.at.Namespace, name, func(claim journal.Claim) (taken journal.Lease, err error) {
		e := s.effect("lock")
		e.Try = func(ctx context.Context) (preview.Trial, error) {
			taken = inMemory{}
			return s.try(ctx, claim)
		}
		err = effect.Do(ctx, e, func(ctx context.Context) error {
			h, err := s.take(ctx, claim, wait)
			if h != nil {
				taken, e.Joined, e.Target.UID = h, claim.IsGoingOn(), string(h.at.UID)
			}
			return err
		})
		return taken, err
	})
}

// take returns nil if the claim wants no lock.
func (s store) take(ctx context.Context, claim journal.Claim, wait time.Duration) (*holder, error) {
	o := &observer{
		store: s, deadline: time.Now().Add(wait), identity: claim.Holder + identitySeparator + rand.Text()[:8],
		check: func(l *lease) error {
			found, err := l.found()
			if err == nil {
				claim.Watch(found)
			}
			return err
		},
	}
	if err := s.checkRights(ctx); err != nil {
		return nil, err
	}
	var record []byte
	for retrier := s.newRetrier(); ; {
		current, err := o.awaitSilence(ctx)
		if err != nil {
			return nil, err
		}
		if current.holder() == o.identity { // the answer to an earlier write was lost
			h := s.hold(ctx, claim, current, time.Time{})
			h.Store(record)
			return h, nil
		}
		record, err = s.decide(ctx, claim, current)
		if record == nil {
			return nil, err
		}
		write, sent := s.creation(o.identity, record), time.Now()
		if current != nil {
			write = s.renewal(current.ResourceVersion, o.identity, record)
		}
		taken, err := s.exchange(ctx, write)
		switch {
		case err == nil:
			return s.hold(ctx, claim, taken, sent), nil
		case current == nil && fault.Is(err, fault.Conflict):
			o.last, err = &lease{}, nil // whoever has been quicker is alive
		case current != nil && isOutdated(err):
			err = nil
		}
		if err := retrier.Pause(ctx, repeatable(err)); err != nil {
			return nil, err
		}
	}
}

// checkRights finds out now whether the lock could be renewed and released, since a run that could not would be left
// half done. A dry run for a version that no Lease has gets the server's own words for a missing right.
func (s store) checkRights(ctx context.Context) error {
	const noVersion = "1"
	for _, probe := range []api.Request{s.renewal(noVersion, "", nil), s.deletion(noVersion)} {
		if _, err := s.client.Do(ctx, probe.AsDryRun()); err != nil && !isOutdated(err) {
			return err
		}
	}
	return nil
}

// decide shows the claim what is there, which may be nothing.
func (s store) decide(ctx context.Context, claim journal.Claim, current *lease) (record []byte, _ error) {
	if current == nil {
		return claim.Decide(nil, time.Time{})
	}
	found, err := current.found()
	if err != nil {
		return nil, err
	}
	// A write that is not stored tells the server's time. If it is outdated, so is the write that follows.
	now := found.Written
	if err := s.newRetrier().Do(ctx, func() (done bool, _ error) {
		tried, err := s.exchange(ctx, s.renewal(current.ResourceVersion, "", nil).AsDryRun())
		if err == nil {
			now = tried.written()
		}
		if isOutdated(err) {
			return true, nil
		}
		return err == nil, err
	}); err != nil {
		return nil, err
	}
	return claim.Decide(found, now)
}
