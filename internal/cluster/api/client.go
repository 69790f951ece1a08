// Package api makes the requests to a Kubernetes API server: it retries, pages and gives each failure a kind.
// It decides nothing about what is allowed, but puts every request for an object before the client's [effect.Policy].
package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/kstar-run/kstar/internal/cluster/memo"
	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/kube/status"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/run/clock"
)

// AllNamespaces is the namespace that makes a list or a watch cover the whole cluster.
const AllNamespaces = "*"

// Options configure a [Client]. Package core documents most of them.
type Options struct {
	Namespace      string
	Transport      wire.Transport
	RequestTimeout time.Duration
	Logger         *slog.Logger

	// ShortLived makes a client that keeps no connection for later requests, and so is cheap to set up.
	ShortLived bool
	// Refused, if set, is shared with other clients for the same server.
	Refused *wire.RefusedTransport
}

// Timing holds every period that a client waits for.
type Timing struct {
	Request      time.Duration // the most that one request may take
	Ping         time.Duration // the silence after which a connection is pinged; three times that ends it
	WatchTerm    time.Duration // after this the server is asked to end a watch, which proves that it is alive
	WatchGrace   time.Duration // how much longer than its term a watch may be silent
	FirstRetry   time.Duration
	MaxRetry     time.Duration
	WarmUp       time.Duration // how long a restarted API server may refuse what it will later allow
	Outage       time.Duration // how long a watch or a process keeps reconnecting
	AfterCancel  time.Duration // how long cleaning up may outlast a context that was canceled
	AfterTimeout time.Duration // how long it may outlast one that timed out
}

// DefaultTiming returns the periods that the documentation states.
func DefaultTiming() Timing {
	return Timing{
		Request:      time.Minute,
		Ping:         5 * time.Second,
		WatchTerm:    25 * time.Second,
		WatchGrace:   10 * time.Second,
		FirstRetry:   100 * time.Millisecond,
		MaxRetry:     5 * time.Second,
		WarmUp:       10 * time.Second,
		Outage:       5 * time.Minute,
		AfterCancel:  4 * time.Second,
		AfterTimeout: 30 * time.Second,
	}
}

// A Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	Timing Timing
	// Policy allows all, and records nothing, unless it is changed before the first request.
	Policy *effect.Policy
	// ExplainNotFound says what a 404 for a whole resource means, since a proxy that has lost its route says the same.
	// It returns any other error as it is. Package discovery provides it.
	ExplainNotFound func(ctx context.Context, res kinds.Resource, err error) error
	// OnPodSeen, if set before the first request, is told what [Client.NoteSeen] is of pods. Package command sets it.
	OnPodSeen func(name types.NamespacedName, uid types.UID)

	options     Options
	given       *rest.Config // as the caller gave it
	config      *rest.Config
	server      *url.URL
	http        *http.Client
	rest        *rest.RESTClient
	streams     *wire.Dialer
	connections *connrotation.Dialer

	served       atomic.Uint64 // counts the requests that have succeeded
	changes      atomic.Uint64
	opening      chan struct{} // holds a value for each request for a log that has its turn
	needsJSON    atomic.Bool   // the server's pods have a field that kstar's types lack
	minorVersion memo.Memo[uint]
	buffering    chan struct{}
	isBuffered   atomic.Bool
}

// New returns a client for the cluster that config describes. It makes no request.
func New(config *rest.Config, options Options) (*Client, error) {
	options.Namespace = cmp.Or(options.Namespace, metav1.NamespaceDefault)
	options.Transport = cmp.Or(options.Transport, wire.Auto)
	if !slices.Contains([]wire.Transport{wire.Auto, wire.SPDY, wire.WebSocket}, options.Transport) {
		return nil, fault.New(fault.Invalid, "transport: got %q, want auto, spdy or websocket", options.Transport)
	}
	options.Logger = run.Logger(cmp.Or(options.Logger, slog.New(slog.DiscardHandler)))
	c := &Client{options: options, given: config, buffering: make(chan struct{})}
	c.opening = make(chan struct{}, maxOpening)
	c.ExplainNotFound = func(_ context.Context, _ kinds.Resource, err error) error { return err }
	timing := DefaultTiming()
	timing.Request = cmp.Or(options.RequestTimeout, timing.Request)
	if err := c.SetTiming(timing); err != nil {
		return nil, fault.New(fault.Invalid, "the connection settings cannot be used: %w", err)
	}
	c.Policy = &effect.Policy{Server: c.server.Host, Logger: options.Logger}
	return c, nil
}

// SetTiming sets the client's periods, which a test may shorten before the first request.
func (c *Client) SetTiming(timing Timing) error {
	c.Timing = timing
	return c.setUpTransports(c.given)
}

// Namespace returns the namespace of the calls that name none.
func (c *Client) Namespace() string { return c.options.Namespace }

// Close closes the client's connections.
func (c *Client) Close() {
	c.streams.Close()
	c.connections.CloseAll()
}

// Warn logs a warning, formatted as by [fmt.Sprintf].
func (c *Client) Warn(ctx context.Context, format string, args ...any) {
	c.options.Logger.WarnContext(ctx, fmt.Sprintf(format, args...))
}

// Inform logs at the info level, formatted as by [fmt.Sprintf].
func (c *Client) Inform(ctx context.Context, format string, args ...any) {
	c.options.Logger.InfoContext(ctx, fmt.Sprintf(format, args...))
}

// MinorVersion returns the cluster's minor version, on which a few words of a pod's STATUS depend. A cluster
// that will not tell is taken to be recent. If the guard rails deny reading pods in namespace, nothing is asked.
func (c *Client) MinorVersion(ctx context.Context, namespace string) (uint, error) {
	if err := c.Policy.PermitRead(c.PodsIn(ctx, namespace).Target()); err != nil {
		return 0, err
	}
	return c.minorVersion.Get(ctx, func() (uint, error) {
		raw, err := c.GetPath(ctx, "/version")
		if err != nil && !fault.Is(err, fault.Forbidden, fault.NotFound) {
			return 0, err
		}
		var info struct{ GitVersion string }
		if json.Unmarshal(raw, &info) == nil {
			if parsed, err := version.ParseGeneric(info.GitVersion); err == nil {
				return parsed.Minor(), nil
			}
		}
		return status.LatestVersion, nil
	})
}

// CleanupContext returns a context that outlasts ctx by the time that cleaning up may take.
// After a cancellation someone is waiting, so that time is short.
func (c *Client) CleanupContext(ctx context.Context) (context.Context, func()) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	release := context.AfterFunc(ctx, func() {
		grace := c.Timing.AfterCancel
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			grace = c.Timing.AfterTimeout
		}
		_ = clock.Sleep(longer, grace) // it fails when the work is done early
		cancel()
	})
	return longer, func() { release(); cancel() }
}
