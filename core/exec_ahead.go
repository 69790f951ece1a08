package core

import (
	"context"
	"errors"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// A search is the look at a command's pod, while the way to its container is being prepared.
type search struct {
	done chan struct{} // closed when the rest is set
	at   place
	uid  types.UID
	err  error
}

// A wanted is a container as a caller has named it.
type wanted struct{ namespace, target, container string }

// sightings are where containers were last found.
type sightings struct {
	mu     sync.Mutex
	places map[wanted]place
}

func (s *sightings) last(w wanted) (at place, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at, known = s.places[w]
	return at, known
}

func (s *sightings) note(w wanted, at place, found bool) {
	const plenty = 4096
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.places == nil || len(s.places) == plenty {
		s.places = map[wanted]place{}
	}
	if s.places[w] = at; !found {
		delete(s.places, w)
	}
}

var errMoved = errors.New("the target is no longer where it was last found")

// findAndExec overlaps the steps that each take round trips: the look at the pod, the dial, and either the search for a relay
// or, for a container that has been found before, the upgrade. Nothing runs before the look has confirmed the container.
func (c *Client) findAndExec(ctx context.Context, target Target, options ExecOptions) (*Result, error) {
	w := wanted{c.scope(pods, target.Namespace), target.Name, options.Container}
	if err := c.permitScope(pods, w.namespace, true); err != nil {
		return nil, err
	}
	if options.session == nil {
		c.expectStream()
	}
	var helpers sync.WaitGroup
	defer helpers.Wait()
	s := &search{done: make(chan struct{})}
	helpers.Go(func() {
		defer close(s.done)
		s.at, s.uid, s.err = c.findContainer(ctx, target, options.Container)
		c.sightings.note(w, s.at, s.err == nil)
	})

	// The audit log is to have the UID before any request for an exec is sent.
	mayAskEarly := c.isDistant() && c.options.Audit == nil && options.session == nil
	if guess, known := c.sightings.last(w); known && mayAskEarly {
		hopeful := options
		hopeful.clearance = func() error {
			if <-s.done; s.err == nil && s.at != guess {
				return errMoved
			}
			return s.err
		}
		result, err := c.execIn(ctx, guess, "", hopeful)
		if <-s.done; s.err == nil && s.at == guess {
			return result, err
		}
	} else if kind, pod := splitTarget(target.Name); mayAskEarly && kind == pods.Resource && options.isPlainArgv() {
		probing, stop := context.WithCancel(ctx)
		defer stop()
		helpers.Go(func() { c.probeEarly(probing, place{namespace: w.namespace, pod: pod}) })
	}
	if <-s.done; s.err != nil {
		return nil, s.err
	}
	return c.execIn(ctx, s.at, s.uid, options)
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
