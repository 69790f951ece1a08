package command

import (
	"context"
	"sync"

	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// A targetKey identifies a container by the names that the caller used.
type targetKey struct{ namespace, target, container string }

// lastFound remembers which container each targetKey led to last time.
type lastFound struct {
	mu         sync.Mutex
	containers map[targetKey]lookup.ContainerInstance
}

func (l *lastFound) get(key targetKey) (_ lookup.ContainerInstance, known bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	container, known := l.containers[key]
	return container, known
}

// note remembers a container, or forgets it if it was not found.
func (l *lastFound) note(key targetKey, container lookup.ContainerInstance, found bool) {
	const plenty = 4096
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.containers == nil || len(l.containers) == plenty {
		l.containers = map[targetKey]lookup.ContainerInstance{}
	}
	if found {
		l.containers[key] = container
	} else {
		delete(l.containers, key)
	}
}

// findAndPrefetch is findContainer, but saves round trips: while the pod is looked up, it connects, and begins
// the upgrade for argv to the container that the same names led to last time. That starts nothing, and is used
// only if the lookup finds the very same instance. So no result depends on it. argv is nil if it is not known yet.
func (e *execution) findAndPrefetch(
	ctx context.Context, argv []string, streams wire.Streams,
) (lookup.ContainerInstance, error) {
	c, target := e.client, e.request.Target
	key := targetKey{c.api.Scope(ctx, kinds.Pods, target.Namespace), target.Name, e.request.Container}
	if e.request.Found != nil { // there is no lookup to connect beside
		return e.findContainer(ctx)
	}
	c.api.ExpectDial()
	guess, known := c.lastFound.get(key)
	if known && argv != nil {
		e.prefetched = c.api.Prefetch(ctx, execRequest(guess, argv, streams))
	}
	found, err := e.findContainer(ctx)
	c.lastFound.note(key, found, err == nil)
	if err != nil || found != guess {
		e.prefetched.Close()
	}
	return found, err
}
