package sim

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// maxBody is the real server's limit.
const maxBody = 3 << 20

// A call is a request for a resource.
type call struct {
	*http.Request
	kind                         kind
	namespace, name, subresource string
}

func (r call) key() key { return newKey(r.kind.GroupResource(), r.namespace, r.name) }

func (r call) isDryRun() bool { return r.URL.Query().Has("dryRun") }

func (r call) isStream() bool { return r.subresource == "exec" || r.subresource == "portforward" }

// verb returns what RBAC would call the request.
func (r call) verb() string {
	switch watch := r.URL.Query().Get("watch"); {
	case r.isStream(), r.Method == http.MethodPost:
		return "create"
	case r.Method == http.MethodPut:
		return "update"
	case r.Method != http.MethodGet || r.name != "":
		return strings.ToLower(r.Method)
	case watch == "true" || watch == "1":
		return "watch"
	}
	return "list"
}

func (c *Cluster) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	c.turns.await(req, c.pause)
	switch document := c.discovery(req.URL.Path); {
	case document != nil:
		respond(w, http.StatusOK, document)
	case slices.Contains([]string{"/healthz", "/livez", "/readyz"}, req.URL.Path):
		_, _ = io.WriteString(w, "ok") // the client has gone
	default:
		if err := c.serve(w, req); err != nil {
			WriteError(w, err)
		}
	}
}

// serve answers a request for a resource, or writes nothing and returns the error.
func (c *Cluster) serve(w http.ResponseWriter, req *http.Request) error {
	r, err := c.route(req)
	if err != nil {
		return err
	}
	isPod := r.kind.GroupResource() == podResource
	if isPod && r.subresource == "exec" {
		return c.serveExec(w, r)
	}
	if err := c.refuse(r); err != nil {
		return err
	}
	switch {
	case isPod && r.subresource == "log":
		return c.serveLog(w, r)
	case isPod && r.subresource == "portforward":
		return c.serveForward(w, r)
	case !imitates(r.kind, r.subresource):
		return notImitated("%s/%s", r.kind.Resource, r.subresource)
	case r.verb() == "watch":
		return c.serveWatch(w, r)
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	if err != nil {
		return err
	}
	if len(body) > maxBody {
		return apierrors.NewRequestEntityTooLargeError("limit is 3145728")
	}
	answer, code, err := c.answer(r, body)
	if err == nil {
		respond(w, code, answer)
	}
	return err
}

func (c *Cluster) answer(r call, body []byte) (_ any, code int, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	current := c.objects[r.key()]
	answer, err := c.serveREST(r, current, body)
	if current == nil && r.Method != http.MethodGet { // as for an apply that has made its object
		return answer, http.StatusCreated, err
	}
	return answer, http.StatusOK, err
}

// serveREST needs the lock. current is nil unless the request names an object that exists.
func (c *Cluster) serveREST(r call, current object, body []byte) (any, error) {
	switch verb := r.verb(); {
	case strings.Contains(r.Header.Get("Content-Type"), "protobuf"):
		return nil, notImitated("protobuf: set the client's content type to %s", runtime.ContentTypeJSON)
	case verb == "list":
		return c.list(r)
	case verb == "create" && r.kind.GroupResource() == reviewResource:
		return c.review(r.user(), body)
	case verb == "create" && r.name == "":
		return c.create(r, body)
	case r.name == "":
		return nil, notImitated("%s of a whole collection", verb)
	case verb == "patch" && r.Header.Get("Content-Type") == string(types.ApplyPatchType):
		return c.apply(r, current, body)
	case current == nil:
		return nil, apierrors.NewNotFound(r.kind.GroupResource(), r.name)
	case r.subresource == "eviction":
		return c.evict(r, current, body)
	case r.subresource == "scale":
		return c.scale(r, current, body)
	case verb == "get":
		return current, nil
	case verb == "update":
		return c.update(r, current, body)
	case verb == "patch":
		patched, err := applyPatch(current, types.PatchType(r.Header.Get("Content-Type")), body)
		if err != nil {
			return nil, err
		}
		return c.update(r, current, patched)
	case verb == "delete":
		var options metav1.DeleteOptions
		if err := json.Unmarshal(body, &options); err != nil && len(body) > 0 {
			return nil, err
		}
		return c.deleteWith(r, current, options)
	}
	return nil, apierrors.NewMethodNotSupported(r.kind.GroupResource(), r.Method)
}

func (c *Cluster) route(req *http.Request) (call, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, k := range c.kinds {
		path, ok := strings.CutPrefix(req.URL.Path, k.Prefix()+"/")
		if !ok {
			continue
		}
		r := call{Request: req, kind: k}
		parts := strings.Split(path, "/")
		if k.Namespaced && len(parts) > 2 && parts[0] == "namespaces" {
			r.namespace, parts = parts[1], parts[2:]
		} else if len(parts) > 2 && parts[0] == "namespaces" && parts[2] != "status" {
			continue
		}
		parts = append(parts, "", "")
		if parts[0] == k.Resource {
			r.name, r.subresource = parts[1], parts[2]
			return r, nil
		}
	}
	return call{}, &apierrors.StatusError{ErrStatus: metav1.Status{
		Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound,
		Message: "the simulator does not serve " + req.URL.Path,
	}}
}

func statusOf(err error) metav1.Status {
	failure, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		failure = apierrors.NewBadRequest(err.Error())
	}
	status := failure.ErrStatus
	status.Kind, status.APIVersion, status.Status = "Status", "v1", metav1.StatusFailure
	return status
}

// WriteError answers a request with the Status of an error, as an API server does.
func WriteError(w http.ResponseWriter, err error) {
	status := statusOf(err)
	respond(w, int(status.Code), status)
}

func respond(w http.ResponseWriter, code int, answer any) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(answer) // the client has gone
}
