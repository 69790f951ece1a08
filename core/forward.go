package core

import (
	"context"
	"net"

	"github.com/kstar-run/kstar/internal/cluster/forward"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
)

// ForwardOptions say which port to forward.
type ForwardOptions struct {
	// Port is a number or a name: of the Service if that is the target, and otherwise of the pod.
	Port string
	// LocalPort, if zero, is any that is free.
	LocalPort int
	// Listener, if set, is the local end, in place of LocalPort and [Options.Listen]. A Forward closes it, and a call
	// that fails does not.
	Listener net.Listener
}

// A Forward passes the TCP connections to a port of 127.0.0.1 on to a pod. Each one looks up the target's
// pod again, or in a flood of them four in a second do. Each has a connection to the cluster to itself, which has
// just been heard from, so none suffers from what broke another.
// One that fails or is cut is reset, with a warning in the client's log.
type Forward struct{ forward *forward.Forward }

// Forward listens until ctx ends or the Forward is closed. It has checked that the target has a running
// pod and may be forwarded to, but not that anything listens there.
func (c *Client) Forward(ctx context.Context, target Target, options ForwardOptions) (*Forward, error) {
	f, err := forward.Start(ctx, c.api, lookup.Target(target), forward.Options(options), c.options.Listen)
	if err != nil {
		return nil, public(err)
	}
	return &Forward{f}, nil
}

// Addr returns where the Forward listens, such as 127.0.0.1:41234.
func (f *Forward) Addr() net.Addr { return f.forward.Addr() }

// Ports returns the number that the port has in the target, and the one that it led to in the first pod. They differ
// only for a Service.
func (f *Forward) Ports() (inTarget, inPod int) { return f.forward.Ports() }

// Close frees the port, resets the open connections and waits for their goroutines. It may be called again.
func (f *Forward) Close() { f.forward.Close() }
