package command

import (
	"context"

	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// A targetKey identifies a container by the names that the caller used.
type targetKey struct{ namespace, target, container string }

// findAndPrefetch is findContainer, but saves round trips: while the pod is looked up, it connects, and begins
// the upgrade for argv to the container that the same names led to last time. That starts nothing, and is used
// only if the lookup finds the very same instance. So no result depends on it. argv is nil if it is not known yet.
func (e *execution) findAndPrefetch(
	ctx context.Context, argv []string, streams wire.Streams,
) (lookup.ContainerInstance, error) {
	c, r := e.client, &e.Request
	if r.Found != nil { // there is no lookup to connect beside
		return *r.Found, nil
	}
	c.api.ExpectDial()
	namespace := c.api.Scope(ctx, kinds.Pods, r.Target.Namespace)
	key := targetKey{namespace: namespace, target: r.Target.Name, container: r.Container}
	last, _ := c.lastFound.Get(key)
	guess, known := last.(lookup.ContainerInstance)
	if known && argv != nil {
		e.prefetched = c.api.Prefetch(ctx, execRequest(guess, argv, streams))
	}
	found, err := r.findContainer(ctx, c.api)
	if err != nil {
		c.lastFound.Remove(key)
	} else {
		c.lastFound.Add(key, found)
	}
	if err != nil || found != guess {
		e.prefetched.Close()
	}
	return found, err
}
