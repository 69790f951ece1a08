package core

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"path"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/runstate"
)

// A request is one call of the API.
type request struct {
	resource    resource
	namespace   string // empty for all, or for a kind that has none
	name        string
	subresource string
	query       url.Values

	// Without a method it is a GET. A body is JSON, or a patch of patchType.
	method    string
	body      []byte
	patchType types.PatchType
	harmless  bool // it is no GET, and still changes nothing
}

// build is the point that every request for an object passes, exec included.
func (c *Client) build(ctx context.Context, r request) (*rest.Request, error) {
	for _, segment := range []string{r.namespace, r.name} {
		if problems := content.IsPathSegmentName(segment); len(problems) > 0 {
			return nil, errorf(KindInvalid, "%q is not a name: it %s", segment, problems[0])
		}
	}
	if err := c.permit(ctx, r); err != nil {
		return nil, err
	}
	location := r.resource.prefix()
	if r.namespace != "" {
		location = path.Join(location, "namespaces", r.namespace)
	}
	location = path.Join(location, r.resource.Resource, r.name, r.subresource)

	built := c.rest.Get()
	if r.method != "" {
		built = c.rest.Verb(r.method).SetHeader("Content-Type", cmp.Or(string(r.patchType), runtime.ContentTypeJSON)).Body(r.body).MaxRetries(0)
	}
	built.AbsPath(location)
	for key, values := range r.query {
		for _, value := range values {
			built.Param(key, value)
		}
	}
	c.options.Logger.DebugContext(ctx, "request", "path", location) // a query may hold a command line
	return built, nil
}

// maxThrottled is how often a request is sent again after a 429, as in client-go.
const maxThrottled = 10

// do sends a request and returns the body of its answer.
func (c *Client) do(ctx context.Context, r request) ([]byte, error) {
	for attempt := 0; ; attempt++ {
		built, err := c.build(ctx, r)
		if err != nil {
			return nil, err
		}
		delay := time.Second
		raw, err := c.send(withRetryAfter(ctx, &delay), built, r.method != "" && !r.harmless)
		c.noteSecrets(ctx, r.resource, raw)
		if r.subresource == "" && apierrors.IsUnexpectedServerError(err) { // the answer is no Status, so it need not be the API's
			err = c.checkNotFound(ctx, r.resource, err)
		}
		// A 429 means that nothing was done. client-go repeats a read by itself. It may not repeat a write, as it would
		// do so after a 5xx too. An eviction that a budget holds back is waited for by its caller.
		if r.method == "" || !apierrors.IsTooManyRequests(err) || attempt == maxThrottled ||
			apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause) {
			return raw, err
		}
		if sleep(ctx, min(delay, c.timing.request)) != nil {
			return nil, interrupted(ctx, "waiting to send a request again that was not carried out: %v", err)
		}
	}
}

func (c *Client) send(ctx context.Context, built *rest.Request, writes bool) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timing.request)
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
		c.dropIdleConnections()
	}
	failure := c.classify(ctx, err)
	if writes && connected.Load() && (ctx.Err() != nil || failure.kind == KindUnavailable && !turnedAway(err)) {
		return nil, errorf(KindLost, "the write was sent and may have happened: %w", failure)
	}
	return nil, failure
}

// turnedAway reports whether the server said that it did not take the request on.
func turnedAway(err error) bool {
	return apierrors.IsTooManyRequests(err) || apierrors.IsServiceUnavailable(err) && !apierrors.IsUnexpectedServerError(err)
}

// open sends a request whose answer is a stream.
func (c *Client) open(ctx context.Context, r request) (io.ReadCloser, error) {
	built, err := c.build(ctx, r)
	if err != nil {
		return nil, err
	}
	body, err := built.Stream(ctx)
	if err != nil {
		return nil, c.classify(ctx, err)
	}
	return body, nil
}

// classify words the failure of a request that changed nothing.
func (c *Client) classify(ctx context.Context, err error) *Error {
	server := c.server.Host
	if ctx.Err() != nil {
		return interrupted(ctx, "waiting for the API server at %s", server)
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return refused(int(status.ErrStatus.Code), status)
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err // its message repeats the whole URL
	}
	failure := errorf(KindUnavailable, "cannot reach the API server at %s: %w", server, err)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return failure.withHint("check the kubeconfig's certificate-authority and tls-server-name")
	}
	if strings.Contains(err.Error(), "getting credentials") { // client-go flattens the plugin's error
		return failure.withHint("the kubeconfig's credential plugin failed: log in again, or run it by hand")
	}
	return failure.withHint("check that the context is the right one, and that its cluster and any VPN or tunnel are up")
}

// misappliedField matches the 500 with which server-side apply refuses an unknown field or a bad value.
var misappliedField = regexp.MustCompile(`^failed to (create typed patch|convert new) object`)

var rbacRefusal = regexp.MustCompile(`cannot (\S+) resource (".+?") in API group (".*?") (.+?)(?::|$)`)

// refused gives an answer of the server its kind.
func refused(code int, err error) *Error {
	failure := &Error{kind: KindUnavailable, err: err}
	if code == http.StatusInternalServerError && misappliedField.MatchString(err.Error()) {
		code = http.StatusUnprocessableEntity
	}
	switch code {
	case http.StatusUnauthorized:
		return errorf(KindForbidden, "the API server did not accept the credentials: %w", err).
			withHint("log in again, or check the kubeconfig's user")
	case http.StatusForbidden:
		failure.kind = KindForbidden
		if rule := rbacRefusal.FindStringSubmatch(err.Error()); rule != nil {
			return failure.withHint("this needs the RBAC rule {apiGroups: [%s], resources: [%s], verbs: [%q]} %s",
				rule[3], rule[2], rule[1], rule[4])
		}
	case http.StatusNotFound:
		failure.kind = KindNotFound
	case http.StatusConflict:
		failure.kind = KindConflict
	case http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity:
		failure.kind = KindInvalid
	case http.StatusRequestEntityTooLarge, http.StatusRequestURITooLong, http.StatusRequestHeaderFieldsTooLarge:
		failure.kind = KindLimit
	}
	return failure
}

// scope returns the namespace for a list or watch of res: empty for all, or if res has none.
func (c *Client) scope(ctx context.Context, res resource, namespace string) string {
	if namespace = cmp.Or(namespace, runstate.From(ctx).Settings().Namespace, c.options.Namespace); res.namespaced && namespace != AllNamespaces {
		return namespace
	}
	return ""
}
