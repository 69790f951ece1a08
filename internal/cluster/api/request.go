package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/run"
)

// A Request is one call of the API.
type Request struct {
	Resource    kinds.Resource
	Namespace   string // empty for all, or for a kind that has none
	Name        string
	Subresource string
	Query       url.Values
	Accept      string // empty for the object as JSON
	// Path, if set, is where a GET goes. The fields above then say only what that is taken for.
	Path string
	// BeginsWatch is whether it is the list from which a watch starts.
	BeginsWatch bool

	Method    string // empty for GET
	Body      []byte // JSON, or a patch of PatchType
	PatchType types.PatchType
	Harmless  bool // it is a write or an upgrade that changes nothing, as a dry run does
}

func (r Request) writes() bool { return r.Method != "" && !r.Harmless }

// AsDryRun returns a write that the server is to check, and not to store.
func (r Request) AsDryRun() Request {
	query := url.Values{"dryRun": {metav1.DryRunAll}}
	maps.Copy(query, r.Query)
	r.Harmless, r.Query = true, query
	if r.Method == http.MethodDelete { // the server ignores the query of a deletion that has a body
		var options metav1.DeleteOptions
		_ = json.Unmarshal(r.Body, &options) // it is kstar's own
		options.DryRun = []string{metav1.DryRunAll}
		r.Body = Encode(options)
	}
	return r
}

// Verb returns what RBAC calls the request.
func (r Request) Verb() string {
	switch {
	case r.Method == http.MethodPost || r.IsUpgrade():
		return "create"
	case r.Method != "":
		return strings.ToLower(r.Method)
	case r.Query.Has("watch"):
		return "watch"
	case r.Name == "" && r.Resource.Version != "":
		return "list"
	}
	return "get"
}

// NameForRBAC returns the name that a rule's resourceNames must have for the request, or "" if no such rule allows it.
func (r Request) NameForRBAC() string {
	selector, err := fields.ParseSelector(r.Query.Get("fieldSelector"))
	if r.Name != "" || err != nil {
		return r.Name
	}
	name, _ := selector.RequiresExactMatch("metadata.name")
	return name
}

// IsUpgrade reports whether it asks for streams to a container.
func (r Request) IsUpgrade() bool {
	return slices.Contains([]string{"exec", "attach", "portforward"}, r.Subresource)
}

type requestKey struct{}

// RequestOf tells a transport which request the context of an HTTP request is for. It is none for discovery.
func RequestOf(ctx context.Context) (_ Request, isOne bool) {
	r, isOne := ctx.Value(requestKey{}).(Request)
	return r, isOne
}

func (r Request) in(ctx context.Context) context.Context {
	return context.WithValue(ctx, requestKey{}, r)
}

// Target returns what the request is for, as the gate takes it.
func (r Request) Target() effect.Target {
	target := Location{Resource: r.Resource, Namespace: r.Namespace, Name: r.Name}.Target()
	target.Subresource = r.Subresource
	return target
}

func (c *Client) permit(ctx context.Context, r Request) error {
	switch {
	case r.Method == "" && !r.IsUpgrade(), r.Resource.Is(kinds.AccessReviews):
		return c.Policy.PermitRead(r.Target())
	case r.Harmless:
		return c.Policy.PermitDryRun(r.Target())
	}
	c.changes.Add(1)
	return c.Policy.PermitChange(ctx, r.Target())
}

// Changes counts the requests that the client has begun and that may change something. What it has read before the
// latest may be out of date.
func (c *Client) Changes() uint64 { return c.changes.Load() }

// build is the point that every request for an object passes, exec included.
func (c *Client) build(ctx context.Context, r Request) (*rest.Request, error) {
	for _, segment := range []string{r.Namespace, r.Name} {
		if problems := rest.IsValidPathSegmentName(segment); len(problems) > 0 {
			return nil, fault.New(fault.Invalid, "%q is not a name: it %s", segment, problems[0])
		}
	}
	if err := c.permit(ctx, r); err != nil {
		return nil, err
	}
	if run.From(ctx).Reader != "" || r.Path != "" { // the script itself is to get the answer
		if err := c.noteInPreview(ctx, r); err != nil {
			return nil, err
		}
	}
	location := r.Resource.Prefix()
	if r.Namespace != "" {
		location = path.Join(location, "namespaces", r.Namespace)
	}
	location = cmp.Or(r.Path, path.Join(location, r.Resource.Resource, r.Name, r.Subresource))
	built := c.rest.Get()
	if r.Method != "" {
		contentType := cmp.Or(string(r.PatchType), runtime.ContentTypeJSON)
		// client-go would repeat a write after a 5xx too.
		built = c.rest.Verb(r.Method).SetHeader("Content-Type", contentType).Body(r.Body).MaxRetries(0)
	}
	built.AbsPath(location)
	if r.Accept != "" {
		built.SetHeader("Accept", r.Accept)
	}
	for key, values := range r.Query {
		for _, value := range values {
			built.Param(key, value)
		}
	}
	c.options.Logger.DebugContext(ctx, "request", "path", location) // not the query, which may hold a command line
	return built, nil
}

// Do sends a request and returns the body of its answer. A write whose answer does not arrive is [fault.Lost].
func (c *Client) Do(ctx context.Context, r Request) ([]byte, error) {
	return retryIfThrottled(ctx, c, func(ctx context.Context) ([]byte, error) {
		if err := c.awaitRate(ctx); err != nil {
			return nil, err
		}
		built, err := c.build(ctx, r)
		if err != nil {
			return nil, err
		}
		if raw, err := c.answerInPreview(ctx, r); raw != nil || err != nil {
			return raw, err
		}
		raw, err := c.send(r.in(ctx), built.Throttle(nil), r.writes())
		c.Policy.NoteSecrets(ctx, raw, r.Resource.Is(kinds.Secrets))
		// An answer that is not a Status may have come from a proxy.
		if r.Subresource == "" && r.Path == "" && apierrors.IsUnexpectedServerError(err) {
			err = c.ExplainNotFound(ctx, r.Resource, err)
		}
		return raw, err
	})
}

// awaitRate keeps to the rate of requests that a host has set. client-go would wait only after the run's lock has been
// confirmed, and would let the run's other requests hold up that lock's renewal.
func (c *Client) awaitRate(ctx context.Context) error {
	limiter, e := c.rest.GetRateLimiter(), effect.Of(ctx)
	if limiter == nil || e != nil && e.OnLock {
		return nil
	}
	if err := limiter.Wait(ctx); err != nil {
		return c.Classify(ctx, err)
	}
	return nil
}

// GetPath returns a document that is not an object, such as /version.
func (c *Client) GetPath(ctx context.Context, segments ...string) ([]byte, error) {
	return retryIfThrottled(ctx, c, func(ctx context.Context) ([]byte, error) {
		return c.send(ctx, c.rest.Get().AbsPath(segments...), false)
	})
}

// WithClientGo lets one of client-go's own clients make what counts as one request, under the same limits as the rest.
// Its requests get the context from the HTTP client, as not every release of client-go has a way to pass one.
func WithClientGo[T any](
	ctx context.Context, c *Client, ask func(context.Context, *rest.Config, *http.Client) (T, error),
) (T, error) {
	return retryIfThrottled(ctx, c, func(ctx context.Context) (T, error) {
		ctx, cancel := c.limitRequest(ctx)
		defer cancel()
		inContext := Layer(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
			return next.RoundTrip(req.WithContext(ctx))
		})
		return ask(ctx, c.config, &http.Client{Transport: inContext(c.http.Transport)})
	})
}

func (c *Client) send(ctx context.Context, built *rest.Request, writes bool) ([]byte, error) {
	ctx, cancel := c.limitRequest(ctx)
	defer cancel()
	var connected atomic.Bool
	result := built.Do(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))
	err := result.Error()
	if err == nil {
		return result.Raw()
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		c.DropIdleConnections()
	}
	failure := c.Classify(ctx, err)
	if writes && connected.Load() && (ctx.Err() != nil || failure.Kind() == fault.Unavailable && !wasNotAccepted(err)) {
		return nil, fault.New(fault.Lost, "the write was sent and may have happened: %w", failure)
	}
	return nil, failure
}

// wasNotAccepted reports whether the server said that it did not take the request on.
func wasNotAccepted(err error) bool {
	return apierrors.IsTooManyRequests(err) ||
		apierrors.IsServiceUnavailable(err) && !apierrors.IsUnexpectedServerError(err)
}

// Open sends a request whose answer is a stream.
func (c *Client) Open(ctx context.Context, r Request) (io.ReadCloser, error) {
	built, err := c.build(ctx, r)
	if err != nil {
		return nil, err
	}
	stream := func(ctx context.Context) (io.ReadCloser, error) { return built.Stream(r.in(ctx)) }
	var body io.ReadCloser
	if r.Subresource == "log" {
		defer c.awaitTurn(ctx)()
		body, err = retryIfThrottled(ctx, c, stream)
	} else { // a watch is repeated by its watcher
		body, err = stream(ctx)
	}
	if err != nil {
		return nil, c.Classify(ctx, err)
	}
	return body, nil
}

// Encode returns the JSON of an API type, or of what JSON has decoded to.
func Encode(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Errorf("encoding a %T: %w", value, err))
	}
	return encoded
}

// StrictQuery returns the query of a write, under which an unknown field is refused and not dropped.
func StrictQuery() url.Values {
	return url.Values{"fieldValidation": {metav1.FieldValidationStrict}, "fieldManager": {FieldManager}}
}

// FieldManager is the name under which the server notes the fields that kstar has applied or patched.
const FieldManager = "kstar"
