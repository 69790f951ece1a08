package command

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/memo"
	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// A relay is a proxy that ends exec streams itself and opens its own to the cluster. Most are built on
// client-go, and so report success for a command whose connection was cut.
const (
	probeContainer = "kstar.relay-probe" // no container's name has a dot
	fromRelay      = "that status comes from a relay"
)

// probing runs plain argv directly, unless there may be a relay.
type probing struct{ *execution }

// Resolve probes while it looks up the pod, if the pod's name is known beforehand.
func (p *probing) Resolve(ctx context.Context) (lookup.ContainerInstance, error) {
	if p.client.relayed.Peek() != nil {
		return p.find(ctx, p.Request.argv(), p.streams())
	}
	var probe sync.WaitGroup
	probeCtx, stop := context.WithCancel(ctx)
	defer stop()
	c := p.client
	if kind, pod := p.Request.Target.Split(); kind == kinds.Pods.Resource && c.api.MayAskEarly(ctx) {
		in := lookup.ContainerInstance{Namespace: c.api.Scope(ctx, kinds.Pods, p.Request.Target.Namespace), Pod: pod}
		probe.Go(func() { p.reasonToVerify, _ = c.probeForRelay(probeCtx, in) }) // if this fails, Run asks again
	}
	found, err := p.find(ctx, nil, wire.Streams{})
	if err != nil {
		stop()
	}
	probe.Wait()
	return found, err
}

func (p *probing) Run(ctx context.Context) error {
	if err := p.findReasonToVerify(ctx); err != nil {
		return err
	}
	if p.reasonToVerify == "" {
		return (&direct{execution: p.execution}).Run(ctx)
	}
	return p.newWrapped().Run(ctx)
}

// findReasonToVerify looks for a relay and then for a virtual node, unless a reason is known already.
func (e *execution) findReasonToVerify(ctx context.Context) (err error) {
	if e.reasonToVerify == "" {
		e.reasonToVerify, err = e.client.probeForRelay(ctx, e.Container)
	}
	if e.reasonToVerify == "" && err == nil {
		e.reasonToVerify, err = e.client.checkForVirtualNode(ctx, e.Container)
	}
	return err
}

// probeForRelay returns why there may be a relay before the API server, or "".
// It asks for a container that cannot exist: an API server refuses that, if its admission has not done so
// already, while a relay upgrades first and looks later. Nothing runs either way.
func (c *Client) probeForRelay(ctx context.Context, in lookup.ContainerInstance) (string, error) {
	in.Name = probeContainer
	relayed, err := c.relayed.Get(ctx, func() (bool, error) {
		c.api.ExpectDial() // for the command, whose own connection the probe takes
		probe := execRequest(in, []string{"true"}, wire.Streams{})
		probe.Harmless = true
		conn, err := c.api.Dial(ctx, probe, wire.DialOptions{})
		if err == nil {
			conn.Close()
			return true, nil
		}
		// A 404 would prove less: a relay may look for the pod, and still not for the container.
		refusal, refused := errors.AsType[*wire.Refusal](err)
		if refused && refusal.FromCluster && refusal.Code == http.StatusBadRequest || isDeniedByAdmission(err) {
			return false, nil
		}
		return false, err
	})
	switch refusal, inconclusive := errors.AsType[*wire.Refusal](err); {
	case inconclusive:
		return fmt.Sprintf("a relay could not be ruled out (%s)", termtext.Excerpt(refusal.Message, 200)), nil
	case errors.Is(err, wire.ErrMayHaveStarted): // the probe starts nothing
		return "", c.api.Classify(ctx, err)
	case relayed:
		return fromRelay, nil
	}
	return "", err
}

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
		// GetObject would add its JSON library to every program that imports package remotecommand.
		raw, err := c.api.Do(ctx, api.Request{Resource: kinds.Nodes, Name: name})
		var node corev1.Node
		switch {
		case fault.Is(err, fault.Forbidden, fault.NotFound):
			return fmt.Sprintf("its pod tolerates virtual nodes, and the node %s could not be read", name), nil
		case err != nil:
			return "", err
		case json.Unmarshal(raw, &node) != nil:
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
