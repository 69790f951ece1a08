package forward

import (
	"context"
	"net/url"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/status"
)

const (
	// podTimeout is how long a connection waits for a pod that can take it.
	podTimeout = 10 * time.Second
	// Each connection looks the pod up. In a flood of them that would be most of the work, for the API server too, so
	// those beyond these limits go to the pod that was found last, unless that has failed or the client has
	// changed anything since.
	lookupsInBurst, lookupsPerSecond = 10, 4
)

// connect returns a connection to the pod that the target means now, and waits a while for one that can take that.
func (f *Forward) connect(ctx context.Context) (conn podConn, err error) {
	retry := f.client.NewRetrier("the forward to " + f.target.Name)
	retry.Quiet = true
	var giveUp time.Time
	err = retry.Do(ctx, func() (bool, error) {
		conn, err = f.connectOnce(ctx)
		if err != nil {
			f.lastFound.Store(nil)
		}
		if giveUp.IsZero() { // the first attempt may have taken longer than that to notice a silent connection
			giveUp = time.Now().Add(podTimeout)
		}
		switch {
		case err == nil, time.Now().After(giveUp), f.target.UID != "" && fault.Is(err, fault.NotFound):
			return true, err
		case fault.Is(err, fault.NotFound, fault.Failed): // another pod may be about to take its place
			return false, fault.New(fault.Unavailable, "%w", err)
		}
		return false, err
	})
	return conn, err
}

// connectOnce readies an idle connection while it looks the pod up, as that is nearly always the one it was before.
func (f *Forward) connectOnce(ctx context.Context) (podConn, error) {
	conn, isReady := f.idle.take()
	var readying sync.WaitGroup
	if isReady {
		readying.Go(func() {
			isReady = conn.Reuse(ctx) == nil
			if !isReady {
				f.idle.clear() // they have all taken the same way
			}
		})
	}
	to, err := f.currentDestination(ctx)
	readying.Wait()
	if isReady {
		if err == nil && conn.leadsTo(to) {
			return conn, nil
		}
		conn.Close()
		f.idle.clear()
	}
	if err != nil {
		return podConn{}, err
	}
	return f.dial(ctx, to)
}

// A foundDestination is the result of a lookup.
type foundDestination struct {
	destination
	changes uint64 // the client's count of them before that
}

func (f *Forward) currentDestination(ctx context.Context) (destination, error) {
	last, changes := f.lastFound.Load(), f.client.Changes()
	if !f.lookups.TryAccept() && last != nil && last.changes == changes {
		return last.destination, nil
	}
	to, err := f.findDestination(ctx)
	if err == nil {
		f.lastFound.Store(&foundDestination{destination: to, changes: changes})
	}
	return to, err
}

func (f *Forward) dial(ctx context.Context, to destination) (podConn, error) {
	pod := to.pod
	switch {
	case status.HasFinished(pod):
		return podConn{}, fault.New(fault.Failed, "pod %s has finished (%s), so nothing listens in it",
			pod.Name, pod.Status.Phase)
	case pod.Status.Phase != corev1.PodRunning:
		return podConn{}, fault.New(fault.Unavailable, "pod %s %w", pod.Name, lookup.ErrNotRunning).
			WithHint("%s", status.Problem(pod))
	}
	port, err := to.number()
	if err != nil {
		return podConn{}, err
	}
	r := locationOf(pod).Request()
	r.Subresource, r.Query = "portforward", url.Values{"ports": {strconv.Itoa(port)}}
	conn, err := f.client.Dial(ctx, r, wire.DialOptions{})
	return podConn{Conn: conn, to: to}, err
}
