package builtins

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"go.starlark.net/starlark"
	"golang.org/x/net/http/httpguts"

	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

func (h host) httpModule() runtime.Module {
	const params = `url: string, *, headers: dict[string, string | int | secret] = None, ` +
		`body: string | bytes | secret = None, json: any = None, timeout: duration = "60s", check=True, read_only=False`
	sending := func(method string) builtinFn {
		return func(call *runtime.Call) (starlark.Value, error) { return h.httpRequest(call, method) }
	}
	return h.granted(func(h host) bool { return h.HTTP != nil }, "HTTP",
		runtime.Module{Name: "http", Doc: "Makes requests from this machine.", Builtins: []runtime.Builtin{
			{Name: "request", Effect: runtime.Publishes, Returns: "response", Params: "method: string, " + params,
				Doc: docOf("http.request"),
				Fn: func(call *runtime.Call) (starlark.Value, error) {
					var method string
					if err := call.Unpack("method", &method); err != nil {
						return nil, err
					}
					return h.httpRequest(call, strings.ToUpper(method))
				}},
			{Name: "get", Effect: runtime.Publishes, Returns: "response", Params: params,
				Doc: "`http.request` with the method GET.", Fn: sending(http.MethodGet)},
			{Name: "post", Effect: runtime.Publishes, Returns: "response", Params: params,
				Doc: "`http.request` with the method POST.", Fn: sending(http.MethodPost)},
		}})
}

func (h host) httpRequest(call *runtime.Call, method string) (starlark.Value, error) {
	var check, readOnly bool
	timed, err := withTimeout(call, "check", &check, "read_only", &readOnly)
	if err != nil {
		return nil, err
	}
	req, err := unpackRequest(call, method)
	if err != nil {
		return nil, err
	}
	e := &exchange{Request: req}
	action := outside("http."+strings.ToLower(method), e.String(), readOnly || e.isRepeatable())
	action.Host = req.URL.Host
	var refusal error // the server's, which the gate must see to tell whether anything has changed
	err = timed.block(e.String(), func(ctx context.Context) error {
		return effect.Do(h.guarded(ctx), action, func(ctx context.Context) error {
			err := e.send(ctx, *h.HTTP)
			action.MayHaveRun = e.wasRedirected
			if err != nil || e.status < http.StatusBadRequest {
				return err
			}
			refusal = fault.New(e.kindOfStatus(), "%s was answered with %d %s", e, e.status, http.StatusText(e.status))
			return refusal
		})
	})
	switch {
	case err != nil && !errors.Is(err, refusal):
		return nil, err
	case err != nil && check:
		return nil, commandError{error: err, result: e.responseValue()}
	}
	return e.responseValue(), nil
}

func unpackRequest(call *runtime.Call, method string) (*http.Request, error) {
	var address string
	var headers map[string]secretWordArg
	var content contentArg
	var jsonBody starlark.Value
	if err := call.Unpack("url", &address, "headers", &headers, "body", &content, "json", &jsonBody); err != nil {
		return nil, err
	}
	header := http.Header{}
	switch {
	case isSet(call, "body") && jsonBody != nil:
		return nil, errors.New("got both body and json")
	case jsonBody != nil:
		encoded, err := data.EncodeJSON(jsonBody, "")
		if err != nil {
			return nil, err
		}
		content = contentArg(encoded)
		header.Set("Content-Type", "application/json")
	}
	for name, value := range plainStrings(headers) {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fault.New(fault.Invalid, "the header %q, or its value, has a character that HTTP forbids", name).
				WithHint("a token often has a newline at its end")
		}
		header.Set(name, value)
	}
	req, err := http.NewRequestWithContext(context.Background(), method, address, strings.NewReader(string(content)))
	// The parser's own error is not passed on, as it would show the URL.
	if err != nil || method == "" || req.URL.Host == "" || req.URL.Scheme != "http" && req.URL.Scheme != "https" {
		return nil, fault.New(fault.Invalid,
			"want a method, and a URL that begins with http:// or https:// and has no space or control character")
	}
	req.Header, req.Host = header, cmp.Or(header.Get("Host"), req.Host)
	return req, nil
}

// An exchange is one request and its answer.
type exchange struct {
	*http.Request
	status  int
	headers http.Header
	text    string
	// wasRedirected is whether it has got a 302 or a 303, which servers also send after they have carried out a POST.
	wasRedirected bool
}

// String leaves out all of the URL but its host, as the path of a webhook is its password.
func (e *exchange) String() string { return "the " + e.Method + " to " + e.URL.Host }

func (e *exchange) isRepeatable() bool {
	return e.Method == http.MethodGet || e.Method == http.MethodHead
}

func (e *exchange) send(ctx context.Context, client http.Client) error {
	client.CheckRedirect = e.followWith(client.CheckRedirect)
	var connected atomic.Bool
	resp, err := client.Do(e.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})))
	if err == nil {
		defer resp.Body.Close()
		e.status, e.headers = resp.StatusCode, resp.Header
		e.text, err = readBounded(resp.Body, "the answer to "+e.String())
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	switch {
	case err != nil && strings.HasPrefix(err.Error(), "failed to parse Location"): // which net/http quotes
		return fault.New(fault.Failed, "%s was redirected to what is no URL", e)
	case err == nil || fault.KindOf(err) != fault.Mistake:
		return err
	case connected.Load() && !e.isRepeatable():
		return fault.New(fault.Lost, "%s was sent, and may have been carried out: %w", e, err)
	case errors.Is(err, context.DeadlineExceeded):
		return fault.New(fault.Timeout, "timed out waiting for the answer to %s", e)
	}
	return fault.New(fault.Unavailable, "%s failed: %w", e, err)
}

// followWith returns the rule for redirects, which includes the host's own if it has one.
func (e *exchange) followWith(
	hosts func(*http.Request, []*http.Request) error,
) func(*http.Request, []*http.Request) error {
	const maxRedirects = 10
	afterAPost := []int{http.StatusFound, http.StatusSeeOther}
	return func(next *http.Request, via []*http.Request) error {
		e.wasRedirected = e.wasRedirected || slices.Contains(afterAPost, next.Response.StatusCode)
		switch previous := via[len(via)-1]; {
		case len(via) == maxRedirects:
			return fault.New(fault.Failed, "%s was redirected %d times", e, maxRedirects)
		case next.Method != previous.Method && next.Response.StatusCode != http.StatusSeeOther:
			return fault.New(fault.Invalid, "%s was redirected to %s://%s, where it would become a GET",
				e, next.URL.Scheme, next.URL.Host).
				WithHint("send it to the address that it is redirected to")
		case next.URL.Host == e.URL.Host && next.URL.Scheme == e.URL.Scheme:
		case next.ContentLength > 0:
			return fault.New(fault.Invalid, "%s was redirected to %s://%s, which is not to get its body unasked",
				e, next.URL.Scheme, next.URL.Host).
				WithHint("send it to the address that it is redirected to")
		default:
			clear(next.Header) // any may hold a secret
		}
		if hosts != nil {
			return hosts(next, via)
		}
		return nil
	}
}

func (e *exchange) kindOfStatus() string {
	switch e.status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return fault.Forbidden
	case http.StatusNotFound, http.StatusGone:
		return fault.NotFound
	case http.StatusConflict, http.StatusPreconditionFailed:
		return fault.Conflict
	case http.StatusRequestEntityTooLarge, http.StatusRequestURITooLong:
		return fault.Limit
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return fault.Unavailable
	}
	switch {
	case e.status < http.StatusInternalServerError:
		return fault.Invalid
	case e.isRepeatable():
		return fault.Unavailable
	}
	return fault.Lost
}

func (e *exchange) responseValue() starlark.Value {
	joined := map[string]string{}
	for name, values := range e.headers {
		joined[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	// Strings always convert, and the method is well declared.
	headers, _ := data.FromGo(joined)
	decode, _ := runtime.Method(runtime.Builtin{
		Name: "json", Effect: runtime.Computes,
		Fn: func(*runtime.Call) (starlark.Value, error) { return data.DecodeJSON(e.text) },
	})
	return &data.Record{TypeName: "response", Fields: []data.Field{
		{Name: "status", Value: starlark.MakeInt(e.status)},
		{Name: "ok", Value: starlark.Bool(e.status < http.StatusMultipleChoices), Quiet: true},
		{Name: "headers", Type: "dict[string, string]", Value: frozen(headers), Quiet: true},
		{Name: "text", Value: starlark.String(e.text)},
		{Name: "json", Type: "function[any]", Value: decode, Quiet: true},
	}}
}
