package sim

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/fault"
)

// host can never be resolved, so a client that ignores the dialler reaches nothing.
const host = "simulator.invalid"

// Config returns the way to the cluster. It uses no socket.
func (c *Cluster) Config() *rest.Config {
	return &rest.Config{
		Host:          "http://" + host,
		Dial:          c.network.dial,
		Proxy:         func(*http.Request) (*url.URL, error) { return nil, nil }, // whatever the environment says
		ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeJSON},
		QPS:           -1,
	}
}

// StandFor makes the cluster the one of a kubeconfig's context. It refuses a second name, since a
// script that works on two clusters would find in each what it did to the other. "" is any.
func (c *Cluster) StandFor(contextName string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.contextName = cmp.Or(c.contextName, contextName); !anyOr(contextName, c.contextName) {
		return fault.New(fault.Invalid, "the simulator does not imitate a second cluster: it stands for the context %q, so it cannot be %q too", c.contextName, contextName)
	}
	return nil
}

// Contexts returns the one context that the cluster stands for, which from then on is settled.
func (c *Cluster) Contexts() (names []string, current string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.contextName = cmp.Or(c.contextName, "simulated")
	return []string{c.contextName}, c.contextName, nil
}

// A network is a [net.Listener] whose connections are in memory.
type network struct {
	server   *http.Server
	incoming chan net.Conn
	closed   chan struct{}
	closing  sync.Once
	serving  sync.WaitGroup
}

func serveInMemory(handler http.Handler) *network {
	n := &network{
		server:   &http.Server{Handler: handler, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, 0)}, //nolint:gosec // no stranger can connect
		incoming: make(chan net.Conn),
		closed:   make(chan struct{}),
	}
	n.serving.Go(func() { _ = n.server.Serve(n) }) // it ends only by close
	return n
}

func (n *network) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case n.incoming <- server:
		return client, nil
	case <-n.closed:
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (n *network) close() {
	_ = n.server.Close() // the listener's own Close cannot fail
	n.serving.Wait()
}

func (n *network) Accept() (net.Conn, error) {
	select {
	case conn := <-n.incoming:
		return conn, nil
	case <-n.closed:
		return nil, net.ErrClosed
	}
}

func (n *network) Close() error {
	n.closing.Do(func() { close(n.closed) })
	return nil
}

func (n *network) Addr() net.Addr { return &net.UnixAddr{Net: "memory", Name: host} }
