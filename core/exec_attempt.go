package core

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/remotecommand"

	"github.com/kstar-run/kstar/internal/stream"
)

type streams = stream.Streams

// A place is a container.
type place struct{ namespace, pod, container string }

func (p place) newResult() *Result {
	return &Result{ExitCode: -1, Namespace: p.namespace, Pod: p.pod, Container: p.container}
}

func (e *execution) attempt(ctx context.Context, argv []string, streams streams) (claim, error) {
	claim, mayHaveRun, err := e.client.exec(ctx, e.place, argv, streams, e.options.clearance)
	if e.mayHaveRun = e.mayHaveRun || mayHaveRun; err != nil && mayHaveRun {
		err = e.cut(ctx, err)
	}
	return claim, err
}

// exec makes one exec request, and returns what the server claims of it. An error is worded only if nothing has run.
func (c *Client) exec(ctx context.Context, at place, argv []string, streams streams, clearance func() error) (_ claim, mayHaveRun bool, _ error) {
	u, err := c.execURL(ctx, at.namespace, at.pod, at.container, argv, streams.Stdin != nil)
	if err != nil {
		return claim{}, false, err
	}
	conn, err := c.streams.Dial(ctx, u, clearance)
	if err != nil && !errors.Is(err, stream.ErrMayHaveStarted) {
		return claim{}, false, c.upgradeRefused(ctx, "exec", err)
	}
	if err != nil {
		return claim{}, true, err
	}
	status, err := conn.Run(ctx, streams)
	if errors.Is(err, stream.ErrSilent) {
		c.dropIdleConnections()
	}
	if err != nil {
		return claim{}, true, err
	}
	// A container runtime leaves the kind out. A relay that encodes with apimachinery does not.
	if status.Kind != "" && !conn.Translated {
		c.relayed.replace(new(true))
	}
	return claim{code: exitCodeIn(status), message: status.Message, relayed: conn.Translated || status.Kind != ""}, true, nil
}

// cut words an end of the connection that left the outcome unknown.
func (e *execution) cut(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return interrupted(ctx, "waiting for %s, which may still be running", e)
	case isKind(err, KindLimit):
		return errorf(KindLimit, "%s: %w, and it may still be running", e, err).
			withHint("stream it with stdout_file, or raise max_output")
	}
	return e.lost("%w", err)
}

func (e *execution) lost(format string, args ...any) *Error {
	return errorf(KindLost, "the outcome of %s is unknown: %w", e, fmt.Errorf(format, args...)).
		withHint("it may have run, and may still be running: look before you run it again")
}

// upgradeRefused words a failure to connect that started nothing.
func (c *Client) upgradeRefused(ctx context.Context, what string, err error) error {
	refusal, ok := errors.AsType[*stream.Refusal](err)
	if !ok || ctx.Err() != nil {
		return c.classify(ctx, err)
	}
	failure := refused(refusal.Code, fmt.Errorf("%s was refused: %w", what, refusal))
	switch {
	case failure.kind == KindLimit:
		return failure.withHint("the command line travels in the URL, whose length is capped on the way: pass large data on stdin")
	case !refusal.FromCluster && refusal.Code != http.StatusUnauthorized:
		failure.kind = KindUnavailable
		return failure.withHint("a proxy before the API server must let SPDY or WebSocket upgrades through")
	case failure.kind == KindNotFound, strings.Contains(refusal.Message, "is not valid for pod"),
		strings.Contains(refusal.Message, "does not have a host assigned"):
		// The pod and its container were there a moment ago. A 404 can also mean that the node is
		// gone, or that the kubelet has not caught up; if the pod is gone, the next try will say so.
		failure.kind = KindUnavailable
	}
	return failure
}

const (
	probeContainer = "kstar.relay-probe" // no container's name has a dot
	relaysWord     = "that is a relay's word"
)

// relayDoubt returns why something other than the container runtime may write exec statuses, or "".
// It asks for a container that cannot exist: an API server refuses that, while a relay that ends
// streams itself upgrades first and looks later. Nothing runs either way.
func (c *Client) relayDoubt(ctx context.Context, namespace, pod string) (string, error) {
	relayed, err := c.relayed.get(ctx, func() (bool, error) {
		u, err := c.execURL(ctx, namespace, pod, probeContainer, []string{"true"}, false)
		if err != nil {
			return false, err
		}
		c.expectStream() // for the command, whose own connection this would take
		conn, err := c.streams.Dial(ctx, u, nil)
		if err == nil {
			conn.Close()
			return true, nil
		}
		refusal, ok := errors.AsType[*stream.Refusal](err)
		if !ok {
			return false, c.classify(ctx, err)
		}
		// A 404 would prove less: a relay may look for the pod, and still not for the container.
		if refusal.FromCluster && refusal.Code == http.StatusBadRequest {
			return false, nil
		}
		return false, refusal
	})
	if refusal, inconclusive := errors.AsType[*stream.Refusal](err); inconclusive {
		return fmt.Sprintf("a relay could not be ruled out (%s)", oneLine(refusal.Message, 200)), nil
	}
	if relayed {
		return relaysWord, nil
	}
	return "", err
}

// A claim is the status with which the server ended an exec.
type claim struct {
	code    int // -1 if it gives none
	message string
	relayed bool // it shows that the container runtime did not write it
}

func (c claim) String() string {
	switch {
	case c.code == 0:
		return "Success"
	case c.code != unknownCode:
		return "exit code " + strconv.Itoa(c.code)
	}
	return strconv.Quote(oneLine(c.message, 400))
}

func exitCodeIn(status *metav1.Status) int {
	if status.Status == metav1.StatusSuccess {
		return 0
	}
	if status.Reason == remotecommand.NonZeroExitCodeReason && status.Details != nil {
		for _, cause := range status.Details.Causes {
			if code, err := strconv.Atoi(cause.Message); cause.Type == remotecommand.ExitCodeCauseType && err == nil && code != 0 {
				return code
			}
		}
	}
	return -1
}

const (
	exitNotExecutable = 126
	exitNotFound      = 127
)

// notExecutable returns a shell's code if the runtime says that it could not execute program, and
// otherwise 0. containerd says so in the status; CRI-O gives code 1 or 255, and says so on stderr.
func (c claim) notExecutable(program, stderr string) int {
	var complaint string
	switch oneLiner := strings.Count(strings.TrimSpace(stderr), "\n") == 0; {
	case c.code == unknownCode && strings.Contains(c.message, "OCI runtime exec failed"):
		complaint = c.message
	case c.code == 255 && oneLiner && strings.Contains(stderr, "exec failed: "):
		complaint = stderr
	case c.code == 1 && oneLiner && strings.Contains(stderr, "executable file `"+program+"` not found"):
		return exitNotFound
	}
	_, reason, found := strings.Cut(complaint, fmt.Sprintf("exec: %q: ", program))
	switch {
	case !found:
		return 0
	case strings.Contains(reason, "permission denied"), strings.Contains(reason, "is a directory"):
		return exitNotExecutable
	}
	return exitNotFound
}
