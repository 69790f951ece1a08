package effect

import (
	"context"
	"slices"

	"github.com/kstar-run/kstar/internal/run"
)

// A Lock is that of a run, and has a say in each change that the run makes. Package journal implements it.
type Lock interface {
	// Guard stands around a change, which it may refuse.
	Guard(ctx context.Context, e *Effect, do func(context.Context) error) error
	// Confirm returns once the lock is known to be held. It is asked again before each request of a change, since one
	// such as an eviction may go on trying for minutes.
	Confirm(ctx context.Context) error
	// Expect begins the write that Guard would have to wait for, and does not wait. It allows nothing. end is to be
	// called once the change has ended, or is not to come.
	Expect(ctx context.Context) (end func())
}

// WithLock returns a context whose changes are subject to lock, and to those of any run around it.
func WithLock(ctx context.Context, lock Lock) context.Context {
	a := attachedTo(ctx)
	a.locks = append(slices.Clip(a.locks), lock)
	return a.in(ctx)
}

// locksFor returns those to which the effect is subject. kstar may always remove what it has made for itself. To open a
// forward changes nothing, and the local program or the request that uses it is an effect of its own.
func (a attached) locksFor(ctx context.Context, e *Effect) []Lock {
	if e.ReadOnly || e.OnLock || e.Name == Forward || run.From(ctx).IsCleanup {
		return nil
	}
	return a.locks
}

func (a attached) askLocks(ctx context.Context, e *Effect, work func(context.Context) error) error {
	for _, lock := range slices.Backward(a.locksFor(ctx, e)) {
		inner := work
		work = func(ctx context.Context) error { return lock.Guard(ctx, e, inner) }
	}
	return work(ctx)
}

// Expect tells the run's locks of an effect that is likely to come, as [Lock.Expect] says.
func Expect(ctx context.Context, e *Effect) (end func()) {
	var ends []func()
	for _, lock := range attachedTo(ctx).locksFor(ctx, e) {
		ends = append(ends, lock.Expect(ctx))
	}
	return func() {
		for _, end := range ends {
			end()
		}
	}
}

func confirmLocks(ctx context.Context, e *Effect) error {
	for _, lock := range attachedTo(ctx).locksFor(ctx, e) {
		if err := lock.Confirm(ctx); err != nil {
			return err
		}
	}
	return nil
}
