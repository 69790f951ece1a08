package lease

import (
	"context"
	"errors"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/journal"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// A Lock is a Lease of kstar's as it has been read.
type Lock struct {
	Namespace, Name string
	// Found is nil if its record cannot be read, and Problem then says why.
	Found   *journal.Found
	Problem error
}

func lockOf(l *lease) Lock {
	found, err := l.found()
	return Lock{Namespace: l.Namespace, Name: l.Name, Found: found, Problem: err}
}

// List returns the locks of a namespace, or of all.
func List(ctx context.Context, c *api.Client, namespace string) ([]Lock, error) {
	selection := api.Selection{Namespace: namespace, Labels: lockLabel}
	return api.SelectAs(ctx, c, kinds.Leases, selection, func(object *api.Object) (Lock, error) {
		l, err := decode(object)
		return lockOf(l), err
	})
}

// Get returns one lock, whose record can be read.
func Get(ctx context.Context, c *api.Client, namespace, name string) (Lock, error) {
	s, err := locate(ctx, c, namespace, name)
	if err != nil {
		return Lock{}, err
	}
	l, err := s.getExisting(ctx)
	if err != nil {
		return Lock{}, err
	}
	lock := lockOf(l)
	return lock, lock.Problem
}

// getExisting is an ordinary read, which waits out no outage.
func (s store) getExisting(ctx context.Context) (*lease, error) {
	object, err := s.client.GetObject(ctx, s.at)
	if api.IsMissing(err) {
		return nil, s.notFound()
	}
	if err != nil {
		return nil, err
	}
	return decode(object)
}

func (s store) notFound() error {
	return fault.New(fault.NotFound, "there is no lock %q in the namespace %q", s.at.Name, s.at.Namespace)
}

// Forget deletes a lock whose run has ended or is silent, and returns it as it was.
func Forget(ctx context.Context, c *api.Client, namespace, name string) (forgotten Lock, _ error) {
	s, err := locate(ctx, c, namespace, name)
	if err != nil {
		return Lock{}, err
	}
	o := &observer{store: s, check: func(l *lease) error {
		if _, err := l.found(); !errors.Is(err, journal.ErrDamaged) {
			return err
		}
		return nil
	}}
	e := s.effect("forget")
	err = effect.Do(ctx, e, func(ctx context.Context) error {
		if _, err := s.getExisting(ctx); err != nil { // so that a cluster which cannot be reached is not waited for
			return err
		}
		current, err := o.awaitSilence(ctx)
		if errors.Is(err, journal.ErrEarlierRun) {
			return fault.Wrap(err, "%w", err).WithHint("only the record of a run that has ended or is silent can be dropped")
		}
		if err != nil {
			return err
		}
		if current == nil {
			return s.notFound()
		}
		forgotten, e.Target.UID = lockOf(current), string(current.UID)
		_, err = s.client.Do(ctx, s.deletion(current.ResourceVersion))
		if isOutdated(err) {
			return fault.New(fault.Conflict, "the lock %q has just changed, and is left as it is", name)
		}
		return err
	})
	return forgotten, err
}
