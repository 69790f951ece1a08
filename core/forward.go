package core

import (
	"context"
	"fmt"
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

	"github.com/kstar-run/kstar/internal/stream"
)

// forwardPatience is how long a connection waits for a pod that can take it.
const forwardPatience = 10 * time.Second

// ForwardOptions say which port to forward.
type ForwardOptions struct {
	// Port is a number or a name: of the Service if that is the target, and otherwise of the pod.
	Port string
	// LocalPort, if zero, is any that is free.
	LocalPort int
}

// A Forward passes the TCP connections to a port of 127.0.0.1 on to a pod. Each one finds the target's
// pod anew and has a connection of its own to the cluster, so none suffers from what broke another.
// One that fails or is cut is reset, with a warning in the client's log.
type Forward struct {
	client   *Client
	target   Target
	port     intstr.IntOrString // of the pod
	listener net.Listener
	stop     context.CancelFunc
	workers  sync.WaitGroup
}

// Forward listens until ctx ends or the Forward is closed. It has checked that the target has a running
// pod and may be forwarded to, but not that anything listens there.
func (c *Client) Forward(ctx context.Context, target Target, options ForwardOptions) (*Forward, error) {
	const maxPort = 65535
	f := &Forward{client: c, target: target, port: intstr.FromString(options.Port)}
	if number, err := strconv.Atoi(options.Port); options.Port == "" || err == nil && (number < 1 || number > maxPort) {
		return nil, errorf(KindInvalid, "the port %q is no name, and no number from 1 to %d", options.Port, maxPort)
	} else if err == nil {
		f.port = intstr.FromInt(number)
	}
	if options.LocalPort < 0 || options.LocalPort > maxPort {
		return nil, errorf(KindInvalid, "the local port %d is not from 0 to %d", options.LocalPort, maxPort)
	}
	if err := c.permitAction(ctx, "forward", false); err != nil {
		return nil, err
	}
	if err := f.mapServicePort(ctx); err != nil {
		return nil, err
	}
	pod, err := c.findPodByName(ctx, target)
	if err != nil {
		return nil, err
	}
	d := podDeed("forward", place{namespace: pod.Namespace, pod: pod.Name}, pod.UID)
	d.port = f.port.String()
	if err := c.perform(ctx, d, func(ctx context.Context) error { return f.listen(ctx, pod, options.LocalPort) }); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *Forward) listen(ctx context.Context, pod *corev1.Pod, port int) error {
	trial, err := f.dialPod(ctx, pod)
	if err != nil {
		return err
	}
	trial.Close()
	if f.listener, err = f.client.options.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port))); err != nil {
		return errorf(KindUnavailable, "cannot forward to %s: %w", f.target.Name, err).withHint("leave out the local port, to get one that is free")
	}
	ctx, f.stop = context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { f.listener.Close() })
	f.workers.Go(func() { f.accept(ctx) })
	return nil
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
	kind, name := splitTarget(f.target.Name)
	res, _ := findResource(workloads, kind)
	if res.kind != "Service" {
		return nil
	}
	object, err := f.client.Get(ctx, Ref{Kind: res.Resource, Namespace: f.target.Namespace, Name: name})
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
		case port.TargetPort == intstr.IntOrString{}:
			f.port = number
			return nil
		default:
			f.port = port.TargetPort
			return nil
		}
	}
	return errorf(KindNotFound, "service %s has no TCP port %s", name, &f.port).withHint("its ports are: %s", strings.Join(offered, ", "))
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
	return "", errorf(KindNotFound, "pod %s has no TCP port named %q", pod.Name, port.StrVal).withHint("give its number")
}

func (f *Forward) dial(ctx context.Context) (*stream.Conn, error) {
	_, pod, err := f.client.findPod(ctx, f.target)
	if err != nil {
		return nil, err
	}
	return f.dialPod(ctx, pod)
}

func (f *Forward) dialPod(ctx context.Context, pod *corev1.Pod) (*stream.Conn, error) {
	switch {
	case finished(pod):
		return nil, errorf(KindFailed, "pod %s has finished (%s), so nothing listens in it", pod.Name, pod.Status.Phase)
	case pod.Status.Phase != corev1.PodRunning:
		return nil, errorf(KindUnavailable, "pod %s is not running", pod.Name).withHint("%s", problemOf(pod))
	}
	port, err := portOf(pod, f.port)
	if err != nil {
		return nil, err
	}
	built, err := f.client.build(ctx, request{resource: pods, namespace: pod.Namespace, name: pod.Name, subresource: "portforward", query: url.Values{"ports": {port}}})
	if err != nil {
		return nil, err
	}
	conn, err := f.client.streams.Dial(ctx, built.URL(), nil)
	if err != nil {
		return nil, f.client.upgradeRefused(ctx, "the forward", err)
	}
	return conn, nil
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
	conn, err := f.dialPatiently(ctx)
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

func (f *Forward) dialPatiently(ctx context.Context) (*stream.Conn, error) {
	retry := f.client.newRetrier("the forward to " + f.target.Name)
	retry.quiet = true
	for began := time.Now(); ; {
		conn, err := f.dial(ctx)
		if err == nil || time.Since(began) > forwardPatience {
			return conn, err
		}
		if isKind(err, KindNotFound) || isKind(err, KindFailed) { // another pod may be about to take its place
			err = errorf(KindUnavailable, "%w", err)
		}
		if err := retry.pause(ctx, err); err != nil {
			return nil, err
		}
	}
}

func (f *Forward) warn(ctx context.Context, what string, err error) {
	reason := oneLine(err.Error(), 600)
	if strings.Contains(reason, "connection refused") && !isKind(err, KindUnavailable) {
		reason = "nothing listens there" // the runtime takes 400 bytes to say so
	}
	f.client.options.Logger.WarnContext(ctx, fmt.Sprintf("the forward to port %s of %s %s: %s", &f.port, f.target.Name, what, reason))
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
