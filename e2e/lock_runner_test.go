package e2e

import (
	"bytes"
	"io"
	"regexp"
	"sync"
	"syscall"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
	"github.com/kstar-run/kstar/runtime"
)

// runFlags are the command line of one attempt at a runbook, whose main takes a name.
type runFlags struct {
	script, name string
	recovery     runtime.Recovery
	redo, skip   []string
	// onLine, if not nil, gets each line of the output, which has one for each request.
	onLine func(r *runner, line string)
}

// A runner is a process of kstar on a real cluster, and on the simulator an embedded run that can be treated as one.
type runner struct {
	buffer
	signal func(syscall.Signal)
	ended  chan int // the exit status, which is -1 after SIGKILL
}

func (r *runner) wait(t *testing.T) int {
	t.Helper()
	return bounded.Receive(t, "the end of the run", r.ended)
}

var requestLine = regexp.MustCompile(`(?m)^.*\b(debug|DEBUG)\b.*\n`)

func (r *runner) report() string { return requestLine.ReplaceAllString(r.String(), "") }

func (r *runner) want(t *testing.T, status int, pattern string) {
	t.Helper()
	if got := r.wait(t); got != status || !regexp.MustCompile(pattern).MatchString(r.report()) {
		t.Fatalf("got the status %d and\n%s\nwant %d and %s", got, r.report(), status, pattern)
	}
}

// output returns where the run is to write.
func (r *runner) output(onLine func(*runner, string)) io.Writer {
	return &lineSplitter{onLine: func(line string) {
		if onLine != nil {
			onLine(r, line)
		}
	}, to: &r.buffer}
}

type lineSplitter struct {
	to     io.Writer
	onLine func(string)
	mu     sync.Mutex
	rest   []byte
}

func (s *lineSplitter) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rest = append(s.rest, p...)
	for end := bytes.IndexByte(s.rest, '\n'); end >= 0; end = bytes.IndexByte(s.rest, '\n') {
		s.onLine(string(s.rest[:end]))
		s.rest = s.rest[end+1:]
	}
	return s.to.Write(p)
}

// read returns an object, or nil if there is none. It waits out an outage.
func read(t *testing.T, c *testkit.Cluster, kind, name string) (object *unstructured.Unstructured) {
	t.Helper()
	testkit.Eventually(t, "the API server", func() bool {
		var err error
		object, err = c.Resource(kind).Get(t.Context(), name, metav1.GetOptions{})
		return err == nil || apierrors.IsNotFound(err)
	})
	return object
}

const leaseKind = "coordination.k8s.io/v1/Lease"
