package sim

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/cri-streaming/pkg/streaming/portforward"
	"k8s.io/streaming/pkg/httpstream"
)

// A Server stands in for what listens in real pods. It gives one answer to HTTP requests that come
// through a port forward. Of two that fit a request, the later counts. Its JSON is the spec of a fixture's Server.
type Server struct {
	Port int `json:"port"`
	// Path, if not empty, is the only one that it serves.
	Path string `json:"path"`
	// Status, if zero, is 200.
	Status int    `json:"status"`
	Body   string `json:"body"`
	// Namespace, Pod and the label Selector say where it is. Empty means anywhere.
	Namespace string `json:"-"`
	Pod       string `json:"pod"`
	Selector  string `json:"selector"`
}

type server struct {
	Server
	isIn func(pod object) bool
}

func checkServer(s Server) (server, error) {
	isIn, err := podFilter(s.Namespace, s.Pod, s.Selector)
	s.Status = cmp.Or(s.Status, http.StatusOK)
	switch {
	case s.Port < 1 || s.Port > 65535:
		err = fmt.Errorf("the port %d is not from 1 to 65535", s.Port)
	case s.Status < 200 || s.Status > 599:
		err = fmt.Errorf("the status %d is not from 200 to 599", s.Status)
	case s.Path != "" && !strings.HasPrefix(s.Path, "/"):
		err = fmt.Errorf("the path %q does not begin with /", s.Path)
	}
	return server{Server: s, isIn: isIn}, err
}

// Serve adds a server.
func (c *Cluster) Serve(s Server) error {
	checked, err := checkServer(s)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.servers = append(c.servers, checked)
	}
	return err
}

func (c *Cluster) serveForward(w http.ResponseWriter, r call) error {
	if !httpstream.IsUpgradeRequest(r.Request) {
		return errUpgradeRequired
	}
	port, err := strconv.ParseInt(cmp.Or(r.URL.Query().Get("ports"), "0"), 10, 32)
	if err != nil {
		return notImitated("the forwarding of several ports at once")
	}
	conn := &upgraded{ResponseWriter: w, cluster: c}
	defer conn.release()
	// It is never done, as a client may open further streams at any time.
	opening := &opening{ResponseWriter: buffering{conn}, patience: time.Second / 4}
	portforward.ServePortForward(opening, r.Request, forwarder{cluster: c, pod: r.key()}, r.name, "",
		&portforward.V4Options{Ports: []int32{int32(port)}},
		0, 30*time.Second, portforward.SupportedProtocols)
	return nil
}

type forwarder struct {
	cluster *Cluster
	pod     key
}

// PortForward implements [portforward.PortForwarder].
func (f forwarder) PortForward(_ context.Context, _, _ string, port int32, stream io.ReadWriteCloser) error {
	if _, err := stream.Write(nil); err != nil { // which waits until the library has accepted the stream
		return err
	}
	// Data that no one reads would block the library's goroutines for good.
	defer func() { go io.Copy(io.Discard, stream) }() //nolint:errcheck // it ends with the stream
	servers := f.listening(int(port))
	if len(servers) == 0 {
		return fmt.Errorf("failed to connect to localhost:%d inside the pod: connection refused", port)
	}
	req, err := http.ReadRequest(bufio.NewReader(stream))
	if err == nil {
		_, err = io.Copy(io.Discard, req.Body)
	}
	if err != nil {
		return notImitated("any protocol in a pod but HTTP/1")
	}
	answer := Server{Status: http.StatusNotFound}
	for _, s := range servers {
		if anyOr(s.Path, req.URL.Path) {
			answer = s.Server
		}
	}
	return (&http.Response{
		Request: req, ProtoMajor: 1, ProtoMinor: 1, Close: true,
		StatusCode: answer.Status, ContentLength: int64(len(answer.Body)), Body: io.NopCloser(strings.NewReader(answer.Body)),
	}).Write(stream)
}

func (f forwarder) listening(port int) []server {
	c := f.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, latest, err := c.runOf(f.pod, ""); err != nil || latest == nil || latest.ended {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.servers), func(s server) bool {
		return s.Port != port || !s.isIn(c.objects[f.pod])
	})
}
