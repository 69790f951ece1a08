// Package forward passes the TCP connections to a local port on to a port of a pod.
package forward

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/command"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// Options say which port to forward. Package core documents them.
type Options struct {
	Port      string
	LocalPort int
	Listener  net.Listener
}

// A ListenFunc opens the local end, as [net.Listen] does.
type ListenFunc func(network, address string) (net.Listener, error)

// A Forward passes the TCP connections to a local port on to a pod. Package core documents it.
type Forward struct {
	client   *api.Client
	target   lookup.Target
	port     intstr.IntOrString // of the target
	first    destination
	listener net.Listener

	lookups   flowcontrol.PassiveRateLimiter
	lastFound atomic.Pointer[foundDestination] // nil after a failure
	idle      idleConns

	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Start listens until ctx ends or the Forward is closed. It has checked that the target has a running
// pod and may be forwarded to, but not that anything listens there.
func Start(
	ctx context.Context, c *api.Client, target lookup.Target, options Options, listen ListenFunc,
) (*Forward, error) {
	const maxPort = 65535
	f := &Forward{
		client: c, target: target, port: intstr.FromString(options.Port),
		lookups: flowcontrol.NewTokenBucketPassiveRateLimiter(lookupsPerSecond, lookupsInBurst),
	}
	if number, err := strconv.Atoi(options.Port); options.Port == "" || err == nil && (number < 1 || number > maxPort) {
		return nil, fault.New(fault.Invalid, "the port %q is neither a name nor a number from 1 to %d", options.Port, maxPort)
	} else if err == nil {
		f.port = intstr.FromInt(number)
	}
	if options.LocalPort < 0 || options.LocalPort > maxPort {
		return nil, fault.New(fault.Invalid, "the local port %d is not from 0 to %d", options.LocalPort, maxPort)
	}
	action := &effect.Effect{
		Name: effect.Forward, Policy: c.Policy, Target: c.Named(ctx, target.Ref()), Port: options.Port,
	}
	if err := effect.Permit(ctx, action); err != nil {
		return nil, err
	}
	if effect.IsWithheld(ctx, action) {
		return nil, f.withhold(ctx, action)
	}
	var err error
	f.first, err = f.findDestination(ctx)
	if err != nil {
		return nil, err
	}
	pod := locationOf(f.first.pod)
	action.Target, action.Port = pod.Target(), f.first.port.String()
	action.Identify = func(ctx context.Context) string { return c.UIDOf(ctx, pod) }
	err = effect.Do(ctx, action, func(opening context.Context) error {
		if err := f.open(opening, options, listen); err != nil {
			return err
		}
		f.acceptUntil(ctx, context.WithoutCancel(opening)) // a hook may end that context as soon as this returns
		return nil
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (f *Forward) withhold(ctx context.Context, action *effect.Effect) error {
	find := func(ctx context.Context) (api.Location, error) {
		to, err := f.findDestination(ctx)
		if err != nil {
			return api.Location{}, err
		}
		return locationOf(to.pod), nil
	}
	return command.Withhold(ctx, action, find, func(ctx context.Context, pod api.Location) (string, error) {
		return "", f.client.RequireUpgrade(ctx, pod, "portforward")
	})
}

func locationOf(pod *corev1.Pod) api.Location {
	return api.Location{Resource: kinds.Pods, Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// open listens once a connection to the pod has been upgraded. That is then ready for the first client.
func (f *Forward) open(ctx context.Context, options Options, listen ListenFunc) error {
	conn, err := f.dial(ctx, f.first)
	if err != nil {
		return err
	}
	f.listener = options.Listener
	if f.listener == nil {
		f.listener, err = listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(options.LocalPort)))
	}
	if err != nil {
		conn.Close()
		return fault.New(fault.Unavailable, "cannot forward to %s: %w", f.target.Name, err).
			WithHint("leave out the local port, to get one that is free")
	}
	f.idle.put(conn)
	return nil
}

// acceptUntil serves connections, with the values of passed, until lifetime ends or the Forward is closed.
func (f *Forward) acceptUntil(lifetime, passed context.Context) {
	ctx, stop := context.WithCancel(passed)
	release := context.AfterFunc(lifetime, stop)
	f.stop = func() { release(); stop() }
	context.AfterFunc(ctx, func() { f.listener.Close() })
	f.workers.Go(func() { f.accept(ctx) })
}

// Addr returns where it listens, such as 127.0.0.1:41234.
func (f *Forward) Addr() net.Addr { return f.listener.Addr() }

// Ports returns the number of the port in the target, and in the first pod.
func (f *Forward) Ports() (inTarget, inPod int) {
	inPod, _ = f.first.number() // Start has found it
	return cmp.Or(f.first.servicePort, inPod), inPod
}

// Close frees the port, resets the open connections and waits for their goroutines. It may be called again.
func (f *Forward) Close() {
	f.stop()
	f.listener.Close()
	f.workers.Wait()
}

func (f *Forward) accept(ctx context.Context) {
	var serving sync.WaitGroup
	defer f.idle.clear()
	defer serving.Wait()
	for {
		local, err := f.listener.Accept()
		if err != nil {
			if ctx.Err() == nil {
				f.warn(ctx, "takes no more connections", err)
				f.listener.Close() // so that they fail, and do not hang
			}
			return
		}
		serving.Go(func() { f.serve(ctx, &localConn{Conn: local}) })
	}
}

func (f *Forward) serve(ctx context.Context, local *localConn) {
	defer local.Close()
	defer context.AfterFunc(ctx, local.reset)()
	conn, err := f.connect(ctx)
	if err == nil {
		err = conn.Forward(ctx, local)
	}
	if err != nil {
		f.lastFound.Store(nil)
	} else {
		f.idle.put(conn)
	}
	switch mayBeCut := local.mayBeCut(); {
	case err == nil && !mayBeCut:
		return
	case ctx.Err() != nil, local.hasLeft():
	case mayBeCut:
		f.warn(ctx, "has reset a connection", errHalfClosed)
	case conn.Conn == nil:
		f.warn(ctx, "lost a connection", err)
	default:
		f.idle.clear() // they may all lead to a sandbox that the pod no longer has
		f.warn(ctx, fmt.Sprintf("lost a connection to port %s of pod %s", &conn.to.port, conn.to.pod.Name), err)
	}
	local.reset()
}

func (f *Forward) warn(ctx context.Context, what string, err error) {
	reason := termtext.Excerpt(err.Error(), 600)
	if strings.Contains(reason, "connection refused") && !fault.Is(err, fault.Unavailable) {
		reason = "nothing listens there" // the runtime takes 400 bytes to say so
	}
	f.client.Warn(ctx, "the forward to port %s of %s %s: %s", &f.port, f.target.Name, what, reason)
}
