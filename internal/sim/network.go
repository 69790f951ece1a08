package sim

import (
	"cmp"
	"log/slog"
	"net"
	"net/http"
	"net/url"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/pipe"
)

// host can never be resolved, so a client that ignores the dialler reaches nothing.
const host = "simulator.invalid"

// Config returns the way to the cluster. It uses no socket.
func (c *Cluster) Config() *rest.Config {
	return &rest.Config{
		Host:          "http://" + host,
		Dial:          c.listener.Dial,
		Proxy:         func(*http.Request) (*url.URL, error) { return nil, nil }, // whatever the environment says
		ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeJSON},
		QPS:           -1,
		WrapTransport: c.noteSecrets,
	}
}

// ContextName is the context that a cluster stands for unless it is given another. It always means the cluster.
const ContextName = "simulated"

// StandsFor reports whether a context is known to mean the cluster.
func (c *Cluster) StandsFor(contextName string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return contextName == ContextName || contextName == c.contextName
}

// StandFor makes the cluster the one of a kubeconfig's context. It refuses a second name, since a
// script that works on two clusters would find in each what it did to the other. "" is any.
func (c *Cluster) StandFor(contextName string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.contextName = cmp.Or(c.contextName, contextName)
	if !anyOr(contextName, c.contextName) && contextName != ContextName {
		return fault.New(fault.Invalid,
			"the simulator does not imitate a second cluster: it stands for the context %q, so it cannot be %q too",
			c.contextName, contextName)
	}
	return nil
}

// Contexts returns the one context that the cluster stands for, which from then on is settled.
func (c *Cluster) Contexts() (names []string, current string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.contextName = cmp.Or(c.contextName, ContextName)
	return []string{c.contextName}, c.contextName, nil
}

// listen serves the cluster on connections that are in memory.
func (c *Cluster) listen() {
	c.listener = pipe.Listen(&net.UnixAddr{Net: "memory", Name: host})
	//nolint:gosec // no stranger can connect
	c.apiServer = &http.Server{Handler: c, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, 0)}
	c.workers.Go(func() { _ = c.apiServer.Serve(c.listener) }) // it ends only by Close
}
