package testrun

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

func (s *stage) urlBuiltins() []runtime.Builtin {
	return []runtime.Builtin{
		s.schedulable("url", `url: string, *, method: string = None, status=200, body: string | bytes = ""`,
			"Answers the requests of `http` for a URL, whatever their query, and for all paths below it if it ends in a "+
				"slash. Of two that fit a request, the later counts. Any other URL stays `denied`.", s.defineURL),
		{
			Name: "requests", Returns: "list[request]", Fn: s.requests,
			Doc: "Returns the requests that `sim.url` has answered, in order. Each has `.method`, `.url`, `.headers`, " +
				"whose names are in lower case, and `.body`.",
		},
	}
}

// A urlStandIn answers requests in the place of a server outside the cluster.
type urlStandIn struct {
	url          *url.URL
	method, body string
	status       int
}

type answeredRequest struct {
	method, url, body string
	headers           map[string]string
}

func (s *stage) defineURL(call *runtime.Call) (func() error, error) {
	var address string
	var u urlStandIn
	if err := call.Unpack("url", &address, "method", &u.method, "status", &u.status,
		"body", (*data.Text)(&u.body)); err != nil {
		return nil, err
	}
	parsed, err := url.Parse(address)
	switch {
	case err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.RawQuery != "":
		return nil, fmt.Errorf("url: got %q, want one such as https://example.org/hook, with no query", address)
	case u.status < 200 || u.status > 599:
		return nil, fmt.Errorf("status: got %d, want 200 to 599", u.status)
	}
	u.url = parsed
	return func() error {
		s.network.mu.Lock()
		defer s.network.mu.Unlock()
		s.network.standIns = append(s.network.standIns, u)
		return nil
	}, nil
}

func (u urlStandIn) fits(req *http.Request) bool {
	wanted, asked := "/"+strings.TrimPrefix(u.url.Path, "/"), "/"+strings.TrimPrefix(req.URL.Path, "/")
	return u.url.Scheme == req.URL.Scheme && strings.EqualFold(u.url.Host, req.URL.Host) &&
		(u.method == "" || strings.EqualFold(u.method, req.Method)) &&
		(asked == wanted || strings.HasSuffix(wanted, "/") && strings.HasPrefix(asked, wanted))
}

// standInFor returns the answer of a stand-in, or nil if none fits.
func (n *network) standInFor(req *http.Request) *http.Response {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, u := range slices.Backward(n.standIns) {
		if !u.fits(req) {
			continue
		}
		seen := answeredRequest{method: req.Method, url: req.URL.String(), headers: map[string]string{}}
		for name, values := range req.Header {
			seen.headers[strings.ToLower(name)] = strings.Join(values, ", ")
		}
		if req.Body != nil {
			body, _ := io.ReadAll(req.Body) // it is in memory
			seen.body = string(body)
			req.Body.Close()
		}
		n.answered = append(n.answered, seen)
		answer := httptest.NewRecorder()
		answer.WriteHeader(u.status)
		_, _ = answer.WriteString(u.body) // to memory
		resp := answer.Result()
		resp.Request = req
		return resp
	}
	return nil
}

func (s *stage) requests(*runtime.Call) (starlark.Value, error) {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	var records []starlark.Value
	for _, r := range s.network.answered {
		records = append(records, requestValue(r))
	}
	return starlark.NewList(records), nil
}

func requestValue(r answeredRequest) starlark.Value {
	headers, _ := data.FromGo(r.headers) // strings always convert
	return &data.Record{TypeName: "request", Fields: []data.Field{
		{Name: "method", Value: starlark.String(r.method)}, {Name: "url", Value: starlark.String(r.url)},
		{Name: "headers", Value: headers, Quiet: true}, {Name: "body", Value: starlark.String(r.body)},
	}}
}
