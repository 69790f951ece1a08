package command

import (
	"context"

	"github.com/kstar-run/kstar/internal/cluster/lookup"
)

// ExecLocated is [Client.Exec] for a caller that goes on with the same pod. If there is a Result, the target means
// the pod in which the command has run, and no other that takes its name.
func (c *Client) ExecLocated(ctx context.Context, request Request) (*Result, lookup.Target, error) {
	e, err := c.newExecution(ctx, request, "exec")
	if err != nil {
		return nil, lookup.Target{}, err
	}
	result, err := e.run(ctx, e.runner())
	return result, lookup.Target{Namespace: e.Container.Namespace, Name: e.Container.Pod, UID: e.Container.PodUID}, err
}
