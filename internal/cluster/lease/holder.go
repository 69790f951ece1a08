package lease

import (
	"context"
	"sync"
	"time"

	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/journal"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/run/clock"
)

// A holder is the [journal.Lease] of a run that has taken its lock.
type holder struct {
	store
	claim    journal.Claim
	identity string
	// gateCtx is the context in which the lock has passed the gate. Its later writes are part of that effect.
	gateCtx      context.Context //nolint:containedctx // only its values count
	stopRenewing context.CancelFunc
	renewing     sync.WaitGroup

	turn            chan struct{} // a lock, held during each write
	resourceVersion string        // which turn guards

	mu        sync.Mutex
	record    []byte
	stored    int       // counts the records that it has been given
	written   int       // the count of the one that the Lease is known to have
	confirmed time.Time // when the latest write that has succeeded was sent
	isFailing bool      // the latest write has failed
	loss      error     // why the lock is no longer held
}

// hold begins to renew a Lease that a write has taken.
func (s store) hold(ctx context.Context, claim journal.Claim, taken *lease, confirmed time.Time) *holder {
	s.at.UID = taken.UID
	h := &holder{
		store: s, claim: claim, identity: taken.holder(), gateCtx: context.WithoutCancel(ctx),
		turn: make(chan struct{}, 1), resourceVersion: taken.ResourceVersion, confirmed: confirmed,
	}
	ctx, h.stopRenewing = context.WithCancel(context.WithValue(h.gateCtx, renewalKey{}, true))
	h.renewing.Go(func() { h.keepRenewing(ctx) })
	return h
}

type renewalKey struct{}

// IsRenewal reports whether a request is made only because time has passed, and not for anything that the script does.
func IsRenewal(ctx context.Context) bool { return ctx.Value(renewalKey{}) != nil }

// keepRenewing never gives up: after any outage the lock is either still this run's, or is seen to be another's.
func (h *holder) keepRenewing(ctx context.Context) {
	const failuresToWarnAt = 3
	for failures := 0; clock.Sleep(ctx, renewalPeriod) == nil; {
		err := h.inTurn(ctx, h.renew)
		if _, _, loss := h.state(); loss != nil || ctx.Err() != nil {
			return
		}
		failures++
		if err == nil {
			failures = 0
		}
		if failures == failuresToWarnAt {
			h.client.Warn(ctx, "the lock %q cannot be renewed, and no change starts until it is: %v", h.at.Name, err)
		}
	}
}

func (h *holder) Store(record []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.record = record
	h.stored++
}

func (h *holder) state() (written int, isFresh bool, loss error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	// The monotonic clock stands still while a laptop sleeps, and the other one can be set back.
	age := max(time.Since(h.confirmed), time.Since(h.confirmed.Round(0)))
	return h.written, age < validity && !h.isFailing, h.loss
}

func (h *holder) Confirm(ctx context.Context) error {
	h.mu.Lock()
	wanted := h.stored
	h.mu.Unlock()
	isSettled := func() (bool, error) {
		written, isFresh, loss := h.state()
		return loss != nil || isFresh && written >= wanted, loss
	}
	return h.newRetrier().Do(ctx, func() (bool, error) {
		if settled, loss := isSettled(); settled {
			return true, loss
		}
		// The write has the values of the lock's effect, and the line and the end of the call that needs it.
		writing, cancel := context.WithCancel(run.Carry(h.gateCtx, ctx))
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		err := h.inTurn(writing, func(ctx context.Context) error {
			if settled, _ := isSettled(); settled { // another thread has written meanwhile
				return nil
			}
			return h.renew(ctx)
		})
		if settled, loss := isSettled(); settled {
			return true, loss
		}
		return false, repeatable(err)
	})
}

func (h *holder) inTurn(ctx context.Context, write func(context.Context) error) error {
	select {
	case h.turn <- struct{}{}:
		defer func() { <-h.turn }()
		return write(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// renew writes the Lease once, with the record if that has changed.
func (h *holder) renew(ctx context.Context) error {
	h.mu.Lock()
	record, stored := h.record, h.stored
	if stored == h.written {
		record = nil
	}
	h.mu.Unlock()
	var sent time.Time
	successor, isLost, err := h.writeIfHeld(ctx, func() error {
		sent = time.Now()
		renewed, err := h.exchange(ctx, h.renewal(h.resourceVersion, h.identity, record))
		if err == nil {
			h.resourceVersion = renewed.ResourceVersion
		}
		return err
	})
	if isLost {
		return h.lose(successor)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.isFailing = err != nil
	if err == nil {
		h.written, h.confirmed = stored, sent
	}
	return err
}

// writeIfHeld makes a write. If that is outdated and the lock is still held, as after an answer that was lost, it tries
// once more. If the lock is not, it returns what has taken the Lease's place, which may be nothing.
func (h *holder) writeIfHeld(ctx context.Context, write func() error) (successor *lease, isLost bool, _ error) {
	err := write()
	if !isOutdated(err) {
		return nil, false, err
	}
	current, err := h.get(ctx)
	if err != nil {
		return nil, false, err
	}
	if current.holder() != h.identity {
		return current, true, nil
	}
	h.resourceVersion = current.ResourceVersion
	err = write()
	if isOutdated(err) {
		return nil, false, fault.New(fault.Unavailable, "something else keeps writing to the Lease: %w", err)
	}
	return nil, false, err
}

// lose ends the run.
func (h *holder) lose(successor *lease) error {
	what := "its Lease has been deleted"
	switch {
	case successor.holder() != "":
		what = "it is now held by " + successor.holderName()
	case successor != nil:
		what = "another run has taken it, and has ended"
	}
	loss := fault.Reword(journal.ErrLockLost, fault.Conflict,
		"this run has lost the lock %q, and changes nothing more: %s", h.at.Name, what).
		WithHint("its deferred calls have not been made, unless another run has made them")
	h.mu.Lock()
	h.loss = loss
	h.mu.Unlock()
	h.claim.Lose(loss)
	return loss
}

func (h *holder) Abandon() {
	h.stopRenewing()
	h.renewing.Wait()
}

func (h *holder) Release(ctx context.Context, keep bool) error {
	defer h.Abandon() // renewals go on until the end, as a host's hook may take minutes to allow the release
	if _, _, loss := h.state(); loss != nil {
		return loss
	}
	ctx, stop := h.client.CleanupContext(run.ForCleanup(ctx))
	defer stop()
	err := effect.Do(ctx, h.effect("unlock"), func(ctx context.Context) error {
		// A Lease that is gone after a lost answer counts as released. That is only right if it was held until then.
		if _, isFresh, _ := h.state(); !isFresh {
			if err := h.Confirm(ctx); err != nil {
				return err
			}
		}
		return h.inTurn(ctx, func(ctx context.Context) error {
			defer h.stopRenewing()
			return h.letGo(ctx, keep)
		})
	})
	if _, _, loss := h.state(); err == nil || loss != nil {
		return loss
	}
	return fault.New(fault.Lost, "the run has ended, but its lock %q may not have been released: %w", h.at.Name, err).
		WithHint("see whether its record is still there with: kstar locks %s", h.at.Name)
}

func (h *holder) letGo(ctx context.Context, keep bool) error {
	h.mu.Lock()
	record := h.record
	h.mu.Unlock()
	mayHaveHappened := false
	write := func() error {
		r := h.deletion(h.resourceVersion)
		if keep {
			r = h.renewal(h.resourceVersion, "", record)
		}
		_, err := h.send(ctx, r)
		mayHaveHappened = mayHaveHappened || fault.Is(err, fault.Lost)
		return err
	}
	return h.newRetrier().Do(ctx, func() (bool, error) {
		successor, isLost, err := h.writeIfHeld(ctx, write)
		if isLost && !mayHaveHappened {
			return true, h.lose(successor)
		}
		return err == nil, repeatable(err)
	})
}
