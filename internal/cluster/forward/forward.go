// Package forward passes the TCP connections to a local port on to a port of a pod.
package forward

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/command"
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/kube/status"
)

// podTimeout is how long a connection waits for a pod that can take it.
const podTimeout = 10 * time.Second

// Options say which port to forward. Package core documents them.
type Options struct {
	Port      string
	LocalPort int
}

// A ListenFunc opens the local end, as [net.Listen] does.
type ListenFunc func(network, address string) (net.Listener, error)

// A Forward passes the TCP connections to a port of 127.0.0.1 on to a pod. Each one finds the target's
// pod anew and has a connection of its own to the cluster, so none suffers from what broke another.
// One that fails or is cut is reset, with a warning in the client's log.
type Forward struct {
	client   *api.Client
	target   lookup.Target
	port     intstr.IntOrString // of the pod
	listener net.Listener
	stop     context.CancelFunc
	workers  sync.WaitGroup
}

// Start listens until ctx ends or the Forward is closed. It has checked that the target has a running
// pod and may be forwarded to, but not that anything listens there.
func Start(
	ctx context.Context, c *api.Client, target lookup.Target, options Options, listen ListenFunc,
) (*Forward, error) {
	const maxPort = 65535
	f := &Forward{client: c, target: target, port: intstr.FromString(options.Port)}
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
	pod, err := f.findPod(ctx)
	if err != nil {
		return nil, err
	}
	action.Target, action.Port = locationOf(pod).Target(), f.port.String()
	action.Identify = func(ctx context.Context) string { return c.UIDOf(ctx, locationOf(pod)) }
	err = effect.Do(ctx, action, func(opening context.Context) error {
		if err := f.open(opening, pod, options.LocalPort, listen); err != nil {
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

func (f *Forward) findPod(ctx context.Context) (*corev1.Pod, error) {
	if err := f.mapServicePort(ctx); err != nil {
		return nil, err
	}
	return lookup.PodByUID(ctx, f.client, f.target)
}

func (f *Forward) withhold(ctx context.Context, action *effect.Effect) error {
	find := func(ctx context.Context) (api.Location, error) {
		pod, err := f.findPod(ctx)
		if err != nil {
			return api.Location{}, err
		}
		return locationOf(pod), nil
	}
	return command.Withhold(ctx, action, find, func(ctx context.Context, pod api.Location) (string, error) {
		return "", f.client.RequireUpgrade(ctx, pod, "portforward")
	})
}

func locationOf(pod *corev1.Pod) api.Location {
	return api.Location{Resource: kinds.Pods, Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

func (f *Forward) open(ctx context.Context, pod *corev1.Pod, localPort int, listen ListenFunc) error {
	trial, err := f.dial(ctx, pod)
	if err != nil {
		return err
	}
	trial.Close()
	f.listener, err = listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(localPort)))
	if err != nil {
		return fault.New(fault.Unavailable, "cannot forward to %s: %w", f.target.Name, err).
			WithHint("leave out the local port, to get one that is free")
	}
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

// Close frees the port, resets the open connections and waits for their goroutines. It may be called again.
func (f *Forward) Close() {
	f.stop()
	f.listener.Close()
	f.workers.Wait()
}

func (f *Forward) mapServicePort(ctx context.Context) error {
	if kind, _ := f.target.Workload(); !kind.Is(kinds.Services) {
		return nil
	}
	object, err := f.client.GetIn(ctx, kinds.Services, f.target.Ref())
	var service corev1.Service
	if err == nil {
		err = object.Decode(&service)
	}
	if err != nil {
		return err
	}
	var offered []string
	for _, port := range service.Spec.Ports {
		switch number := intstr.FromInt32(port.Port); {
		case !isTCP(port.Protocol):
		case f.port != number && f.port != intstr.FromString(port.Name):
			offered = append(offered, strings.TrimSpace(number.String()+" "+port.Name))
		default:
			f.port = cmp.Or(port.TargetPort, number)
			return nil
		}
	}
	return fault.New(fault.NotFound, "service %s has no TCP port %s", service.Name, &f.port).
		WithHint("its ports are: %s", strings.Join(offered, ", "))
}

func isTCP(protocol corev1.Protocol) bool { return protocol == "" || protocol == corev1.ProtocolTCP }

func portOf(pod *corev1.Pod, port intstr.IntOrString) (string, error) {
	if port.Type == intstr.Int {
		return port.String(), nil
	}
	for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		for _, declared := range container.Ports {
			if declared.Name == port.StrVal && isTCP(declared.Protocol) {
				return strconv.Itoa(int(declared.ContainerPort)), nil
			}
		}
	}
	return "", fault.New(fault.NotFound, "pod %s has no TCP port named %q", pod.Name, port.StrVal).
		WithHint("give its number")
}

func (f *Forward) dial(ctx context.Context, pod *corev1.Pod) (*wire.Conn, error) {
	switch {
	case status.HasFinished(pod):
		return nil, fault.New(fault.Failed, "pod %s has finished (%s), so nothing listens in it", pod.Name, pod.Status.Phase)
	case pod.Status.Phase != corev1.PodRunning:
		return nil, fault.New(fault.Unavailable, "pod %s is not running", pod.Name).WithHint("%s", status.Problem(pod))
	}
	port, err := portOf(pod, f.port)
	if err != nil {
		return nil, err
	}
	r := locationOf(pod).Request()
	r.Subresource, r.Query = "portforward", url.Values{"ports": {port}}
	return f.client.Dial(ctx, r, wire.DialOptions{})
}

func (f *Forward) accept(ctx context.Context) {
	for {
		local, err := f.listener.Accept()
		if err != nil {
			if ctx.Err() == nil {
				f.warn(ctx, "takes no more connections", err)
				f.listener.Close() // so that they fail, and do not hang
			}
			return
		}
		f.workers.Go(func() { f.serve(ctx, &localConn{Conn: local}) })
	}
}

func (f *Forward) serve(ctx context.Context, local *localConn) {
	defer local.Close()
	defer context.AfterFunc(ctx, local.reset)()
	conn, err := f.dialWithRetries(ctx)
	if err == nil {
		err = conn.Forward(ctx, local)
	}
	if err == nil && !local.mayBeCut() {
		return
	}
	if err != nil && ctx.Err() == nil && (conn == nil || local.left.Load() == nil) {
		f.warn(ctx, "lost a connection", err)
	}
	local.reset()
}

// dialWithRetries connects to the pod that the target means now, and waits a while for one that can take that.
func (f *Forward) dialWithRetries(ctx context.Context) (conn *wire.Conn, err error) {
	retry, began := f.client.NewRetrier("the forward to "+f.target.Name), time.Now()
	retry.Quiet = true
	err = retry.Do(ctx, func() (bool, error) {
		pod, err := lookup.PodByUID(ctx, f.client, f.target)
		if err == nil {
			conn, err = f.dial(ctx, pod)
		}
		switch {
		case err == nil, time.Since(began) > podTimeout, f.target.UID != "" && fault.Is(err, fault.NotFound):
			return true, err
		case fault.Is(err, fault.NotFound, fault.Failed): // another pod may be about to take its place
			return false, fault.New(fault.Unavailable, "%w", err)
		}
		return false, err
	})
	return conn, err
}

func (f *Forward) warn(ctx context.Context, what string, err error) {
	reason := termtext.Excerpt(err.Error(), 600)
	if strings.Contains(reason, "connection refused") && !fault.Is(err, fault.Unavailable) {
		reason = "nothing listens there" // the runtime takes 400 bytes to say so
	}
	f.client.Warn(ctx, "the forward to port %s of %s %s: %s", &f.port, f.target.Name, what, reason)
}

// A localConn notes when its peer has left, after which a failure is no news.
type localConn struct {
	net.Conn
	left atomic.Pointer[time.Time]
}

// mayBeCut reports whether the container runtime may have ended the connection. It does so, in good order,
// a second after the peer has closed its sending side.
func (l *localConn) mayBeCut() bool {
	left := l.left.Load()
	return left != nil && time.Since(*left) >= time.Second
}

func (l *localConn) Read(p []byte) (int, error)  { return l.note(l.Conn.Read(p)) }
func (l *localConn) Write(p []byte) (int, error) { return l.note(l.Conn.Write(p)) }

func (l *localConn) note(n int, err error) (int, error) {
	if err != nil {
		l.left.CompareAndSwap(nil, new(time.Now()))
	}
	return n, err
}

// reset closes it so that the peer cannot take what it has for the whole.
func (l *localConn) reset() {
	if tcp, ok := l.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // it is closed already
	}
	l.Close()
}
