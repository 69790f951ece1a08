package core

import (
	"context"
	"errors"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// A sighting is one run of a container. An upgrade that was sent ahead is bound to that, and not to its name.
type sighting struct {
	place
	uid      types.UID // of its pod
	restarts int
}

// A search is the look at a command's pod, while the way to its container is being prepared.
type search struct {
	done  chan struct{} // closed when the rest is set
	found sighting
	err   error
}

func (s *search) await() (sighting, error) {
	<-s.done
	return s.found, s.err
}

// confirm returns nil if it has found guess.
func (s *search) confirm(guess sighting) error {
	found, err := s.await()
	if err == nil && found != guess {
		return errMoved
	}
	return err
}

// A wanted is a container as a caller has named it.
type wanted struct{ namespace, target, container string }

// sightings are where containers were last found.
type sightings struct {
	mu     sync.Mutex
	latest map[wanted]sighting
}

func (s *sightings) last(w wanted) (_ sighting, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen, known := s.latest[w]
	return seen, known
}

func (s *sightings) note(w wanted, seen sighting, found bool) {
	const plenty = 4096
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil || len(s.latest) == plenty {
		s.latest = map[wanted]sighting{}
	}
	if found {
		s.latest[w] = seen
	} else {
		delete(s.latest, w)
	}
}

var errMoved = errors.New("the target is no longer where it was last found")

// findAndExec overlaps the steps that each take round trips: the look at the pod, the dial, and either the search for a relay
// or, for a container that has been found before, the upgrade. Nothing runs before the look has confirmed the container.
func (c *Client) findAndExec(ctx context.Context, target Target, options ExecOptions) (*Result, error) {
	w := wanted{c.scope(ctx, pods, target.Namespace), target.Name, options.Container}
	if err := c.permitScope(pods, w.namespace, true); err != nil {
		return nil, err
	}
	if options.session == nil {
		c.expectStream()
	}
	guess, known := c.sightings.last(w)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	s := &search{done: make(chan struct{})}
	helpers.Go(func() {
		defer close(s.done)
		s.found, s.err = c.findContainer(ctx, target, options.Container, options.pinned)
		c.sightings.note(w, s.found, s.err == nil)
	})

	// The audit log is to have the UID before any request for an exec is sent.
	mayAskEarly := c.isDistant() && c.options.Audit == nil && options.session == nil
	if known && mayAskEarly {
		hopeful := options
		hopeful.clearance = func() error { return s.confirm(guess) }
		result, err := c.execIn(ctx, guess.place, guess.uid, hopeful)
		if s.confirm(guess) == nil {
			return result, err
		}
	} else if kind, pod := splitTarget(target.Name); mayAskEarly && kind == pods.Resource && options.isPlainArgv() {
		probing, stop := context.WithCancel(ctx)
		defer stop()
		helpers.Go(func() { c.probeEarly(probing, place{namespace: w.namespace, pod: pod}) })
	}
	found, err := s.await()
	if err != nil {
		return nil, err
	}
	return c.execIn(ctx, found.place, found.uid, options)
}

// isDistant is false for a server without TLS, which is on this machine, or simulated.
func (c *Client) isDistant() bool { return c.server.Scheme == "https" }

func (c *Client) expectStream() {
	if c.isDistant() {
		c.streams.Expect(c.server)
	}
}

// probeEarly leaves its answer, if it gets one, for the command to find.
func (c *Client) probeEarly(ctx context.Context, at place) {
	d := podDeed("exec", at, "")
	d.readOnly = true
	_ = c.perform(ctx, d, func(ctx context.Context) error {
		_, err := c.relayDoubt(ctx, at.namespace, at.pod)
		return err
	})
}
