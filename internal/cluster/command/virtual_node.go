package command

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/memo"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// checkForVirtualNode returns why the container's node may be a relay, or "". A virtual node passes an exec on
// to another service, and says Success unless that reports an error. No probe can see it, as it is behind the
// API server. Without the right to read nodes, a pod that may be on one counts as being there.
func (c *Client) checkForVirtualNode(ctx context.Context, in lookup.ContainerInstance) (string, error) {
	name := in.MaybeVirtualNode
	if name == "" {
		return "", nil
	}
	known, _ := c.virtualNodes.LoadOrStore(name, new(memo.Memo[string]))
	return known.(*memo.Memo[string]).Get(ctx, func() (string, error) {
		object, err := c.api.Get(ctx, api.Location{Resource: kinds.Nodes, Name: name})
		var node corev1.Node
		switch {
		case fault.Is(err, fault.Forbidden, fault.NotFound):
			return fmt.Sprintf("its pod tolerates virtual nodes, and the node %s could not be read", name), nil
		case err != nil:
			return "", err
		case json.Unmarshal(object.JSON, &node) != nil:
			return "", api.Garbled(kinds.Nodes)
		case isVirtual(&node):
			return fmt.Sprintf("that status comes from the virtual node %s", name), nil
		}
		return "", nil
	})
}

func isVirtual(node *corev1.Node) bool {
	return node.Labels["type"] == "virtual-kubelet" || node.Labels["liqo.io/type"] == "virtual-node" ||
		slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return lookup.IsVirtualNodeTaint(t.Key) })
}
