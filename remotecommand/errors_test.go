package remotecommand_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/cluster/wire"
	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
	"github.com/kstar-run/kstar/remotecommand"
)

// invitesARetry has a word of each phrase on which GitLab Runner or CloudNativePG runs a command again.
var invitesARetry = regexp.MustCompile(`(?i)connect|dial|time|EOF|pipe|tls|proxy error|internal|refused|reset|upgrade `)

func wantUnknown(t *testing.T, err error) {
	t.Helper()
	_, isAPIs := errors.AsType[*apierrors.StatusError](err)
	if !errors.Is(err, remotecommand.ErrOutcomeUnknown) || errors.Is(err, remotecommand.ErrNotStarted) ||
		invitesARetry.MatchString(err.Error()) || isAPIs || codeOf(err) >= 0 || errors.Unwrap(err) == nil {
		t.Errorf("got %v (%T), want an unknown outcome that invites no retry", err, err)
	}
}

func wantNotStarted(t *testing.T, err error, pattern string) {
	t.Helper()
	if !errors.Is(err, remotecommand.ErrNotStarted) || errors.Is(err, remotecommand.ErrOutcomeUnknown) ||
		!regexp.MustCompile(pattern).MatchString(err.Error()) {
		t.Errorf("got %v, want that nothing has started, and %s", err, pattern)
	}
}

// behindTheAPIServer has run serve every command, and leaves the search for a relay to the cluster.
func behindTheAPIServer(run sim.Runner) testkit.Filter {
	return func(w http.ResponseWriter, req *http.Request) bool {
		return testkit.IsExec(req) && !isProbe(req) && sim.ServeExec(w, req, run) == nil
	}
}

func isProbe(req *http.Request) bool { return req.URL.Query().Get("container") == "kstar.relay-probe" }

type failingWriter struct{}

func (failingWriter) Write([]byte) (int, error) { return 0, syscall.EPIPE }

func TestAnUnknownOutcomeInvitesNoRetry(t *testing.T) {
	forEachConstructor(t, func(c caller) {
		for _, fault := range []testkit.Fault{testkit.Close, testkit.Reset} {
			network := testkit.NewNetwork(c.T, c.Config)
			cutting := remotecommand.StreamOptions{Stdout: testkit.OnOutput(func() { network.Strike(fault) })}
			wantUnknown(c.T, c.run(bounded.Context(c.T), network.Config, "bb", "echo; sleep 600", cutting))
		}

		failing := testkit.Gateway(c.T, c.Config, behindTheAPIServer(func(context.Context, sim.Process) (int, error) {
			return 0, errors.New("error dialing backend: connection refused")
		}))
		wantUnknown(c.T, c.run(bounded.Context(c.T), failing, "bb", "true", remotecommand.StreamOptions{}))

		err := c.run(bounded.Context(c.T), c.Config, "bb", "echo", remotecommand.StreamOptions{Stdout: failingWriter{}})
		wantUnknown(c.T, err)
		if cause, _ := errors.AsType[syscall.Errno](err); cause != syscall.EPIPE {
			c.Errorf("%v has lost its cause", err)
		}
	})
}

// The upgrade to WebSocket starts the command, so the server may have given up after that.
func TestAServersFailureAfterTheStartIsNoAPIError(t *testing.T) {
	t.Parallel()
	c := newCaller(t, "WebSocket")
	via := testkit.Gateway(t, c.Config, testkit.RefuseSPDY, func(w http.ResponseWriter, req *http.Request) bool {
		if !testkit.IsExec(req) || isProbe(req) {
			return false
		}
		w.WriteHeader(http.StatusGatewayTimeout)
		io.WriteString(w, `{"kind": "Status", "status": "Failure", "reason": "Timeout", "message": "Timeout occurred", "code": 504}`)
		return true
	})
	wantUnknown(t, c.run(bounded.Context(t), via, "bb", "true", remotecommand.StreamOptions{}))
}

// A pipe from one command to another passes the first one's error on.
func TestAnotherCommandsErrorIsNotTakenForThisOnes(t *testing.T) {
	forEachConstructor(t, func(c caller) {
		c.StartBarePod("bare")
		denial := &wire.Refusal{FromCluster: true, Message: `admission webhook "a" denied the request`}
		log := &requestLog{}
		via := testkit.Gateway(c.T, c.Config, func(w http.ResponseWriter, req *http.Request) bool {
			return testkit.IsExec(req) && req.URL.Query().Get("stdin") == "true" && log.note(w, req)
		})
		for _, other := range []error{
			c.runQuietly(c.Config, "absent", "true"), c.runQuietly(c.Config, "bb", "exit 3"), denial,
			caller{c.T, c.Cluster, constructors["transports"]}.runQuietly(c.Config, "bare", "true"),
		} {
			for request, c := range map[string]caller{"wrapped": c, "plain": c.trusting()} {
				stdin, source := io.Pipe()
				wantUnknown(c.T, c.run(bounded.Context(c.T), via, "bb", "echo; sleep 600",
					remotecommand.StreamOptions{Stdin: stdin, Stdout: testkit.OnOutput(func() { source.CloseWithError(other) })}))
				log.want(c.T, request) // and only one
			}
		}
	})
}

func TestAFallbackNeverRepeatsACommandThatMayHaveRun(t *testing.T) {
	t.Parallel()
	c := newCaller(t, "SPDY")
	var asked atomic.Int32
	c.construct = func(config *rest.Config, u *url.URL) (remotecommand.Executor, error) {
		executor, err := remotecommand.NewSPDYExecutor(config, http.MethodPost, u)
		testkit.Must(t, err)
		return remotecommand.NewFallbackExecutor(executor, executor, func(error) bool { return asked.Add(1) > 0 })
	}
	wantUnknown(t, c.run(bounded.Context(t), c.Config, "bb", "echo >>ran; echo", remotecommand.StreamOptions{Stdout: failingWriter{}}))
	if err := c.run(bounded.Context(t), c.Config, "bb", "exit $(($(wc -l <ran) - 1))", remotecommand.StreamOptions{}); err != nil {
		t.Errorf("it has run more than once: %v", err)
	}
	ctx, cancel := context.WithCancel(bounded.Context(t))
	err := c.run(ctx, c.Config, "bb", "echo; sleep 600", remotecommand.StreamOptions{Stdout: testkit.OnOutput(cancel)})
	if !errors.Is(err, context.Canceled) || errors.Is(err, remotecommand.ErrNotStarted) {
		t.Errorf("when canceled, got %v", err)
	}
	wantNotStarted(t, c.run(bounded.Context(t), c.Config, "absent", "true", remotecommand.StreamOptions{}), "not found")
	if asked.Load() != 1 {
		t.Errorf("the caller's rule was asked %d times", asked.Load())
	}
}

func TestACommandThatHasNotStartedHasClientGosWords(t *testing.T) {
	forEachConstructor(t, func(c caller) {
		run := func(ctx context.Context, via *rest.Config, pod string) error {
			return c.run(ctx, via, pod, "echo hunter22", remotecommand.StreamOptions{})
		}
		err := run(bounded.Context(c.T), c.Config, "absent")
		wantNotStarted(c.T, err, `pods "absent" not found$`)
		_, hasStatus := err.(apierrors.APIStatus)
		if ours := !strings.HasSuffix(c.Name(), "transports"); ours && (!hasStatus || !apierrors.IsNotFound(err)) {
			c.Errorf("%v is not the API's error", err)
		}

		restarting := testkit.Gateway(c.T, c.Config, func(w http.ResponseWriter, _ *http.Request) bool {
			http.Error(w, `container not found ("main")`, http.StatusInternalServerError)
			return true
		})
		wantNotStarted(c.T, run(bounded.Context(c.T), restarting, "bb"), `^unable to upgrade connection: container not found`)

		canceled, cancel := context.WithCancel(bounded.Context(c.T))
		cancel()
		err = run(canceled, c.Config, "bb")
		wantNotStarted(c.T, err, `^error sending request: Post ".*": .*: operation was canceled$`)
		if !errors.Is(err, context.Canceled) {
			c.Errorf("%v has lost its cause", err)
		}

		refusing := rest.CopyConfig(c.Config)
		refusing.Wrap(func(http.RoundTripper) http.RoundTripper {
			return testkit.RoundTripper(func(*http.Request) (*http.Response, error) {
				return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
			})
		})
		err = run(bounded.Context(c.T), refusing, "bb")
		wantNotStarted(c.T, err, `^error sending request: Post ".*": .*dial tcp: connection refused$`)
		if text := fmt.Sprint(err); strings.Contains(text, "hunter22") {
			c.Errorf("%s shows the command line", text)
		}
	})
}

func TestAContextThatEndsUnderACommandGivesItsOwnError(t *testing.T) {
	forEachConstructor(t, func(c caller) {
		ctx, cancel := context.WithCancel(bounded.Context(c.T))
		err := c.run(ctx, c.Config, "bb", "echo; sleep 600", remotecommand.StreamOptions{Stdout: testkit.OnOutput(cancel)})
		if err != context.Canceled { //nolint:errorlint // it must be that very value
			c.Errorf("got %v", err)
		}
	})
}
