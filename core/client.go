// Package core is kstar's Kubernetes client: exec, watch, debug and status that report only what
// they know. It is plain Go, and knows nothing of Starlark.
//
//	client, err := core.New(restConfig, core.Options{})
//	defer client.Close()
//	result, err := client.Exec(ctx, core.Target{Name: "deploy/web"}, core.ExecOptions{Command: []string{"id"}})
//
// Every error is an [*ExitError], for a command that ran and failed, or an [*Error].
// A call ends when its context does, and by default no single request may take more than a minute.
package core

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"log/slog"
	"maps"
	"net"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/command"
	"github.com/kstar-run/kstar/internal/cluster/discovery"
	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/run"
)

// AllNamespaces is the namespace that makes a list or a watch cover the whole cluster.
const AllNamespaces = api.AllNamespaces

// DefaultDebugImage is the image of a debug container that names none.
const DefaultDebugImage = "busybox:1.37.0"

// A Transport is the protocol that carries commands and port forwards.
type Transport string

const (
	// TransportAuto tries SPDY and then WebSocket, and remembers which of them a proxy has refused. For a
	// server under ts.net it begins with WebSocket, which Tailscale's session recorder passes on unharmed.
	TransportAuto Transport = "auto"
	// TransportSPDY uses only SPDY.
	TransportSPDY Transport = "spdy"
	// TransportWebSocket uses only WebSocket. Stdin then needs Kubernetes 1.30 or later.
	TransportWebSocket Transport = "websocket"
)

// Options configure a [Client]. The zero value is ready to use.
type Options struct {
	// Namespace serves calls that name none. Empty means "default".
	Namespace string
	// Verify serves commands that do not set their own. Empty means [VerifyAuto].
	Verify Verify
	// Transport carries commands and port forwards. Empty means [TransportAuto].
	Transport Transport
	// RequestTimeout bounds one request, but not a command, a watch or a log. Zero means a minute.
	RequestTimeout time.Duration
	// DebugImage serves debug containers that name none. Empty means [DefaultDebugImage].
	DebugImage string
	// Logger gets warnings, and at debug level a line for each request. Nil discards them.
	Logger *slog.Logger

	// ReadOnly denies every change, debug container and forward, and each command that is not marked ReadOnly itself.
	ReadOnly bool
	// AllowedNamespaces, if there are any, confine the client to them. It is then denied requests in other
	// namespaces or across all of them, and changes to objects that belong to no namespace.
	AllowedNamespaces []string
	// Audit, if not nil, records each command and change.
	Audit *Audit
	// ContextName names the cluster in the audit log, and for a script that has not named it.
	ContextName string
	// User is whom the audit log names, unless the configuration impersonates someone.
	User string

	// Progress, if not nil, is called as a transfer begins, with its size or 0. What it returns gets a copy
	// of the bytes, must not fail, and is closed at the end.
	Progress func(what string, size int64) io.WriteCloser
	// Listen opens the local end of a [Forward]. Nil means [net.Listen].
	Listen func(network, address string) (net.Listener, error)
}

// A Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	options  Options
	api      *api.Client
	kinds    *discovery.Client
	commands *command.Client
}

// New returns a client for the cluster that config describes. It makes no request.
// Unless config sets a rate, requests are not throttled on the client's side.
func New(config *rest.Config, options Options) (*Client, error) {
	options.DebugImage = cmp.Or(options.DebugImage, DefaultDebugImage)
	if options.Listen == nil {
		options.Listen = net.Listen
	}
	verify := command.Verify(cmp.Or(options.Verify, VerifyAuto))
	if err := verify.Validate(); err != nil {
		return nil, public(err)
	}
	requests, err := api.New(config, api.Options{
		Namespace: options.Namespace, Transport: wire.Transport(options.Transport), Logger: options.Logger,
		RequestTimeout: options.RequestTimeout,
	})
	if err != nil {
		return nil, public(err)
	}
	policy := requests.Policy
	policy.ReadOnly, policy.Namespaces = options.ReadOnly, slices.Clone(options.AllowedNamespaces)
	policy.Audit, policy.Invocation = (*effect.Audit)(options.Audit), rand.Text()
	policy.Context, policy.User = options.ContextName, cmp.Or(config.Impersonate.UserName, options.User)
	return &Client{
		options: options, api: requests, kinds: discovery.New(requests), commands: command.NewClient(requests, verify),
	}, nil
}

// Namespace returns the namespace of the calls that name none.
func (c *Client) Namespace() string { return c.api.Namespace() }

// ContextName returns that of the client's [Options].
func (c *Client) ContextName() string { return c.options.ContextName }

// Close closes the client's connections. End its calls and close its watches first.
func (c *Client) Close() { c.api.Close() }

// An Audit is a log of JSON lines, one before and one after each command or change. Any number of clients
// may share it. Once a line cannot be written, they run no more commands and make no more changes.
type Audit effect.Audit

// NewAudit returns a log that gives each line to w in one call.
func NewAudit(w io.Writer) *Audit { return (*Audit)(effect.NewAudit(w)) }

// Err returns why a line could not be written, or nil. It may be the only sign that the last outcome is missing.
func (a *Audit) Err() error { return public((*effect.Audit)(a).Err()) }

// WithAuditFields returns a context whose commands and changes have fields of your own in the [Audit], such as a
// ticket's number. They join those that ctx has.
func WithAuditFields(ctx context.Context, fields map[string]string) context.Context {
	return run.With(ctx, func(r *run.Run) {
		all := map[string]string{}
		maps.Copy(all, r.AuditFields)
		maps.Copy(all, fields)
		r.AuditFields = all
	})
}
