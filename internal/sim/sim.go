// Package sim is a Kubernetes cluster in one HTTP handler, for tests.
//
// It keeps objects with resource versions and history, serves lists and watches with the quirks of
// the real server, and speaks the exec protocols through the container runtimes' own library.
// A pod runs as soon as it is created, and its containers do nothing by themselves.
package sim

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Process is a command in a container.
type Process struct {
	Image          string
	Argv           []string
	Env            []string
	Stdin          io.Reader // nil for none
	Stdout, Stderr io.Writer
}

// A Runner runs a process to its end, or until ctx ends. An error means that it could not start.
type Runner func(ctx context.Context, process Process) (exitCode int, err error)

// A Cluster is an API server with one node. It is safe for concurrent use.
type Cluster struct {
	run       Runner
	lifetime  context.Context //nolint:containedctx // processes outlive the requests that start them
	end       context.CancelFunc
	processes sync.WaitGroup

	mu sync.Mutex
	store
	kinds []kind
	logs  map[string][]byte // by pod UID and container
}

// New returns an empty cluster whose commands are run by run.
func New(run Runner) *Cluster {
	c := &Cluster{run: run, store: newStore(), kinds: builtInKinds(), logs: map[string][]byte{}}
	c.lifetime, c.end = context.WithCancel(context.Background())
	return c
}

// Close ends the cluster's watches and processes, and waits for the processes.
func (c *Cluster) Close() {
	c.mu.Lock()
	c.end()
	c.mu.Unlock()
	c.processes.Wait()
}

// A call is a request for a resource.
type call struct {
	*http.Request
	kind                         kind
	namespace, name, subresource string
}

func (r call) key() key { return key{r.kind.groupResource(), r.namespace, r.name} }

func (c *Cluster) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if document := c.discovery(req.URL.Path); document != nil {
		respond(w, document, nil)
		return
	}
	r, err := c.route(req)
	switch {
	case err != nil:
	case r.subresource == "exec":
		err = c.serveExec(w, r)
	case r.subresource == "log":
		err = c.serveLog(w, r)
	case r.URL.Query().Get("watch") == "true":
		err = c.serveWatch(w, r)
	default:
		answer, err := c.serveREST(r)
		respond(w, answer, err)
		return
	}
	if err != nil {
		respond(w, nil, err)
	}
}

func (c *Cluster) route(req *http.Request) (call, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, k := range c.kinds {
		path, ok := strings.CutPrefix(req.URL.Path, k.prefix()+"/")
		if !ok {
			continue
		}
		r := call{Request: req, kind: k}
		parts := strings.Split(path, "/")
		if len(parts) > 2 && parts[0] == "namespaces" {
			r.namespace, parts = parts[1], parts[2:]
		}
		if parts = append(parts, "", ""); parts[0] == k.Name {
			r.name, r.subresource = parts[1], parts[2]
			return r, nil
		}
	}
	return call{}, &apierrors.StatusError{ErrStatus: metav1.Status{
		Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound, Message: "the server could not find the requested resource",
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

func respond(w http.ResponseWriter, answer any, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		status := statusOf(err)
		w.WriteHeader(int(status.Code))
		answer = status
	}
	_ = json.NewEncoder(w).Encode(answer) // the client has gone
}
