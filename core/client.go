// Package core is kstar's Kubernetes client: exec, watch, debug and status that report only what
// they know. It is plain Go, and knows nothing of Starlark.
//
//	client, err := core.New(restConfig, core.Options{})
//	defer client.Close()
//	result, err := client.Exec(ctx, core.Target{Name: "deploy/web"}, core.ExecOptions{Command: []string{"id"}})
//
// Every error is an [*ExitError], for a command that ran and failed, or an [*Error].
// A call ends when its context does, and no single request may take more than a minute.
package core

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/connrotation"

	"github.com/kstar-run/kstar/internal/secret"
	"github.com/kstar-run/kstar/internal/stream"
)

// AllNamespaces is the namespace that makes a list or a watch cover the whole cluster.
const AllNamespaces = "*"

// DefaultDebugImage is the image of a debug container that names none.
const DefaultDebugImage = "busybox:1.37.0"

// Options configure a [Client]. The zero value is ready to use.
type Options struct {
	// Namespace serves calls that name none. Empty means "default".
	Namespace string
	// Verify serves commands that do not set their own. Empty means [VerifyAuto].
	Verify Verify
	// DebugImage serves debug containers that name none. Empty means [DefaultDebugImage].
	DebugImage string
	// Logger gets warnings, and at debug level a line for each request. Nil discards them.
	Logger *slog.Logger
	// ReadOnly denies every change, debug container and forward, and each command that is not marked ReadOnly itself.
	ReadOnly bool
	// AllowedNamespaces, if there are any, deny all requests in other namespaces or in all of them, and changes of what belongs to none.
	AllowedNamespaces []string
	// Audit, if not nil, records each command and change, under ContextName.
	Audit       *Audit
	ContextName string
	// Progress, if not nil, is called as a transfer begins, with its size or 0. What it returns gets a copy
	// of the bytes, must not fail, and is closed at the end.
	Progress func(what string, size int64) io.WriteCloser
	// Listen opens the local end of a [Forward]. Nil means [net.Listen].
	Listen func(network, address string) (net.Listener, error)
}

// A Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	options     Options
	timing      timing
	config      *rest.Config
	server      *url.URL
	http        *http.Client
	rest        *rest.RESTClient
	streams     *stream.Dialer
	connections *connrotation.Dialer

	minorVersion memo[uint]
	relayed      memo[bool]
	kinds        memo[*catalog]
	sightings    sightings
	shells       openShells
	secrets      secret.Set
}

// timing holds every period that the client waits for.
type timing struct {
	request    time.Duration // the most that one request may take
	ping       time.Duration // silence after which an exec connection is pinged
	watchTerm  time.Duration // after this the server is asked to end a watch, which proves it alive
	watchGrace time.Duration // how much longer than its term a watch may be silent
	firstRetry time.Duration
	maxRetry   time.Duration
	warmUp     time.Duration // how long a restarted API server may refuse what it will later allow
	outage     time.Duration // how long a watch or a process keeps trying

	afterCancel, afterTimeout time.Duration // how long cleaning up may outlast a call's context
}

func defaultTiming() timing {
	return timing{
		request:    time.Minute,
		ping:       5 * time.Second,
		watchTerm:  25 * time.Second,
		watchGrace: 10 * time.Second,
		firstRetry: 100 * time.Millisecond,
		maxRetry:   5 * time.Second,
		warmUp:     10 * time.Second,
		outage:     5 * time.Minute,

		afterCancel:  4 * time.Second,
		afterTimeout: 30 * time.Second,
	}
}

// New returns a client for the cluster that config describes. It makes no request.
// Unless config sets a rate, requests are not throttled on the client's side.
func New(config *rest.Config, options Options) (*Client, error) {
	return newClient(config, options, defaultTiming())
}

func newClient(config *rest.Config, options Options, timing timing) (*Client, error) {
	options.Namespace = cmp.Or(options.Namespace, metav1.NamespaceDefault)
	options.Verify = cmp.Or(options.Verify, VerifyAuto)
	options.DebugImage = cmp.Or(options.DebugImage, DefaultDebugImage)
	options.Logger = secret.Logger(cmp.Or(options.Logger, slog.New(slog.DiscardHandler)))
	options.AllowedNamespaces = slices.Clone(options.AllowedNamespaces)
	if options.Listen == nil {
		options.Listen = net.Listen
	}
	if err := options.Verify.validate(); err != nil {
		return nil, err
	}

	dial := config.Dial
	if dial == nil {
		dial = (&net.Dialer{Timeout: 15 * time.Second}).DialContext
	}
	c := &Client{options: options, timing: timing, connections: connrotation.NewDialer(dial)}

	scheme := runtime.NewScheme() // bodies are decoded here; client-go needs only Status
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	c.config = rest.CopyConfig(config)
	c.config.ContentConfig = rest.ContentConfig{NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion()}
	c.config.Dial = c.connections.DialContext
	c.config.Timeout = 0 // it would cut watches and logs
	c.config.QPS = cmp.Or(config.QPS, -1)
	c.config.UserAgent = cmp.Or(config.UserAgent, "kstar")
	c.config.WarningHandlerWithContext = warningLogger{options.Logger}

	requests := rest.CopyConfig(c.config)
	if config.Transport == nil { // with a Dial of its own, the client then gets a transport of its own
		requests.WrapTransport = transport.Wrappers(func(base http.RoundTripper) http.RoundTripper {
			pingWhenSilent(base, timing.ping)
			return base
		}, config.WrapTransport)
	}
	var err error
	if c.http, err = rest.HTTPClientFor(requests); err != nil {
		return nil, badConfig(err)
	}
	c.http.Transport = shareFirstConnection(retryAfterReader{c.http.Transport})
	if c.rest, err = rest.UnversionedRESTClientForConfigAndClient(c.config, c.http); err != nil {
		return nil, badConfig(err)
	}
	c.server = c.rest.Get().URL()
	if c.streams, err = stream.NewDialer(c.config, timing.ping); err != nil {
		return nil, badConfig(err)
	}
	return c, nil
}

func badConfig(err error) error {
	return errorf(KindInvalid, "the connection settings cannot be used: %w", err)
}

// Namespace returns the namespace of the calls that name none.
func (c *Client) Namespace() string { return c.options.Namespace }

// Close closes the client's connections. End its calls and close its watches first.
func (c *Client) Close() {
	c.streams.Close()
	c.connections.CloseAll()
}

type warningLogger struct{ logger *slog.Logger }

func (w warningLogger) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	w.logger.WarnContext(ctx, "the API server warns: "+text)
}
