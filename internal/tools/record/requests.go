package record

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/command"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/sim/recording"
)

// Transport wraps that of the client for the cluster, whose calls go to namespace unless they name another.
func (r *Recorder) Transport(namespace string) func(http.RoundTripper) http.RoundTripper {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.header.Namespace = namespace
	return api.Layer(r.roundTrip)
}

func (r *Recorder) roundTrip(req *http.Request, next http.RoundTripper) (*http.Response, error) {
	request, isForObject := api.RequestOf(req.Context())
	if e := effect.Of(req.Context()); e != nil && e.OnLock { // a replay takes a lock of its own
		return next.RoundTrip(req)
	}
	if request.Path != "" {
		r.noteNotReplayed("k8s.raw")
		return next.RoundTrip(req)
	}
	if request.Accept == api.AcceptProtobuf { // a recording is made from JSON
		req, request.Accept = req.Clone(req.Context()), ""
		req.Header.Set("Accept", "application/json")
	}
	ofCommand := command.CallOf(effect.Of(req.Context())) != nil // the simulator serves such requests by itself
	if isForObject && !ofCommand {
		r.before(req, request, next)
	}
	resp, err := next.RoundTrip(req)
	if err == nil && request.Method != "" && !request.Harmless {
		r.noteChange(request, resp)
	}
	switch {
	case err != nil:
	case resp.StatusCode == http.StatusForbidden && isForObject:
		if !strings.HasPrefix(req.Header.Get("Upgrade"), "SPDY") { // after which the client asks again over WebSocket
			r.forbid(request.Verb(), path.Join(request.Resource.Resource, request.Subresource), request.Name)
		}
	case resp.StatusCode >= http.StatusMultipleChoices || request.IsUpgrade() || ofCommand:
	case request.Subresource == "log":
		resp.Body = r.tapLog(request, resp.Body)
	case request.Verb() != "watch" && request.Accept == "" && (isForObject || path.Base(req.URL.Path) == "version"):
		note := func(body []byte) { r.noteAnswer(request, resp.StatusCode, body) }
		resp.Body = &tappedBody{ReadCloser: resp.Body, atEnd: note}
	}
	return resp, err
}

// before notes what a request is for. An object that is changed without having been read is read first, as the
// replay must find it.
func (r *Recorder) before(req *http.Request, request api.Request, next http.RoundTripper) {
	r.mu.Lock()
	r.noteRun(req.Context())
	r.noteKind(request.Resource)
	isUnread := request.Method != "" && request.Name != "" &&
		!r.objects.seen[keyOf(request.Resource, request.Namespace, request.Name)]
	switch {
	case request.Verb() == "watch":
		r.notReplayed("watches and waits")
	case request.Subresource == "portforward":
		r.notReplayed("forwards")
	}
	r.mu.Unlock()
	if !isUnread {
		return
	}
	read := req.Clone(req.Context())
	read.Method, read.Body, read.GetBody, read.ContentLength = http.MethodGet, nil, nil, 0
	read.URL.RawQuery, read.URL.RawPath = "", ""
	if request.Subresource != "" {
		read.URL.Path = path.Dir(read.URL.Path)
	}
	if resp, err := next.RoundTrip(read); err == nil { // or the write will tell what is wrong
		defer resp.Body.Close()
		if body, err := io.ReadAll(resp.Body); err == nil && resp.StatusCode == http.StatusOK {
			r.noteAnswer(api.Request{Resource: request.Resource, Name: request.Name}, resp.StatusCode, body)
		}
	}
}

func (r *Recorder) noteKind(res kinds.Resource) {
	if !slices.ContainsFunc(r.header.Kinds, func(k recording.Kind) bool {
		return k.Plural == res.Resource && k.APIVersion == res.GroupVersion().String()
	}) {
		r.header.Kinds = append(r.header.Kinds, recording.Kind{
			APIVersion: res.GroupVersion().String(), Kind: res.Kind, Plural: res.Resource, Namespaced: res.Namespaced,
			ShortNames: res.ShortNames,
		})
	}
}

func (r *Recorder) forbid(verb, resource, name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	refused := recording.Request{Verb: verb, Resource: resource, Name: name}
	if !slices.Contains(r.header.Forbidden, refused) {
		r.header.Forbidden = append(r.header.Forbidden, refused)
	}
}

func (r *Recorder) noteAnswer(request api.Request, code int, body []byte) {
	var review authorizationv1.SelfSubjectAccessReview
	if request.Resource.Is(kinds.AccessReviews) {
		if json.Unmarshal(body, &review) == nil && !review.Status.Allowed && review.Spec.ResourceAttributes != nil {
			asked := review.Spec.ResourceAttributes
			r.forbid(asked.Verb, path.Join(asked.Resource, asked.Subresource), asked.Name)
		}
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var info struct{ GitVersion string }
	switch {
	case request.Resource.Resource != "":
		r.noteObjects(request, code, body)
	case json.Unmarshal(body, &info) == nil:
		if parsed, err := version.ParseGeneric(info.GitVersion); err == nil {
			r.header.Kubernetes = parsed.Minor()
		}
	}
}

// A tappedBody hands over an answer once all of it has been read.
type tappedBody struct {
	io.ReadCloser
	atEnd func([]byte)
	read  bytes.Buffer
}

func (b *tappedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.read.Write(p[:n])
	if err == io.EOF && b.atEnd != nil {
		b.atEnd(b.read.Bytes())
		b.atEnd = nil
	}
	return n, err
}
