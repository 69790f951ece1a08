package testkit

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
)

// A Fault is what can happen to the connections that are open.
type Fault string

// The faults.
const (
	Close Fault = "close" // ended in good order
	Reset Fault = "reset"
	Stall Fault = "stall" // left open, and silent in both directions
)

// A Network is a TCP proxy whose connections can be broken.
type Network struct {
	// Config reaches the upstream through the network.
	Config *rest.Config

	down  atomic.Bool
	open  atomic.Int32
	mu    sync.Mutex
	links map[*link]bool
}

type link struct {
	client, server net.Conn
	stalled        atomic.Bool
}

// NewNetwork starts a proxy to upstream, for the length of the test.
func NewNetwork(t testing.TB, upstream *rest.Config) *Network {
	t.Helper()
	target, err := url.Parse(upstream.Host)
	Must(t, err)
	listener, plain := listen(t)
	n := &Network{Config: rest.CopyConfig(upstream), links: map[*link]bool{}}
	n.Config.Host, n.Config.Dial = target.Scheme+"://"+listener.Addr().String()+target.Path, plain.Dial
	n.Config.ServerName = cmp.Or(upstream.ServerName, target.Hostname())

	var workers sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		n.SetDown(true)
		workers.Wait()
	})
	workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			workers.Go(func() {
				defer client.Close()
				address := net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), "443"))
				if server, err := dialerOf(upstream)(t.Context(), "tcp", address); err == nil {
					defer server.Close()
					n.carry(&link{client: client, server: server})
				}
			})
		}
	})
	return n
}

func (n *Network) carry(l *link) {
	n.mu.Lock()
	down := n.down.Load()
	n.links[l] = true
	n.mu.Unlock()
	if !down {
		var upward sync.WaitGroup
		n.open.Add(1)
		upward.Go(func() {
			defer n.open.Add(-1)
			l.pump(l.server, l.client)
		})
		l.pump(l.client, l.server)
		upward.Wait()
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.links, l)
}

func (l *link) pump(to, from net.Conn) {
	_, _ = io.Copy(writerFunc(func(p []byte) (int, error) {
		if l.stalled.Load() {
			return len(p), nil
		}
		return to.Write(p)
	}), from)
	tcp, isTCP := to.(*net.TCPConn)
	switch stalled := l.stalled.Load(); {
	case stalled && to == l.client: // it is to hear nothing
	case stalled: // the client has given up, and nothing else would end this
		to.Close()
	case isTCP:
		_ = tcp.CloseWrite()
	default:
		to.Close()
	}
}

// Strike makes a fault happen to every open connection. New ones work.
func (n *Network) Strike(fault Fault) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for l := range n.links {
		if fault == Stall {
			l.stalled.Store(true)
			continue
		}
		if tcp, ok := l.client.(*net.TCPConn); ok && fault == Reset {
			_ = tcp.SetLinger(0)
		}
		l.client.Close()
		l.server.Close()
	}
}

// SetDown closes all connections, and new ones at once, until it is called with false.
func (n *Network) SetDown(down bool) {
	if n.down.Store(down); down {
		n.Strike(Close)
	}
}

// Open returns how many connections their clients have not closed.
func (n *Network) Open() int { return int(n.open.Load()) }

// ShrinkBuffers keeps a socket from holding megabytes, so that a small file is enough to hold up its sender.
func ShrinkBuffers(conn net.Conn) {
	const size = 128 << 10
	if tcp, ok := conn.(*net.TCPConn); ok {
		_, _ = tcp.SetReadBuffer(size), tcp.SetWriteBuffer(size) // it may have been cut
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// OnOutput returns a writer that calls fn at its first write, so that a fault can strike a command
// that is known to be running.
func OnOutput(fn func()) io.Writer {
	once := sync.OnceFunc(fn)
	return writerFunc(func(p []byte) (int, error) {
		once()
		return len(p), nil
	})
}

// CutAfterWrites returns a dialler whose connections share room for so many writes. The one that uses
// the last is closed after it, and counted in cuts. With no room there is no limit.
func CutAfterWrites(room, cuts *atomic.Int64) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &cutConn{conn, room, cuts}, nil
	}
}

type cutConn struct {
	net.Conn
	room, cuts *atomic.Int64
}

func (c *cutConn) Write(p []byte) (int, error) {
	if c.room.Add(-1) == 0 {
		c.cuts.Add(1)
		defer c.Close()
	}
	return c.Conn.Write(p)
}
