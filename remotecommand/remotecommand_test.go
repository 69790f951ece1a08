package remotecommand_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/client-go/util/exec"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
	"github.com/kstar-run/kstar/remotecommand"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, testkit.IgnoreServerWaits()...) }

type constructor func(*rest.Config, *url.URL) (remotecommand.Executor, error)

var constructors = map[string]constructor{
	"SPDY": func(config *rest.Config, u *url.URL) (remotecommand.Executor, error) {
		return remotecommand.NewSPDYExecutor(config, http.MethodPost, u)
	},
	"WebSocket": func(config *rest.Config, u *url.URL) (remotecommand.Executor, error) {
		return remotecommand.NewWebSocketExecutor(config, http.MethodGet, u.String())
	},
	"transports": func(config *rest.Config, u *url.URL) (remotecommand.Executor, error) {
		transport, upgrader, err := spdy.RoundTripperFor(config)
		if err != nil {
			return nil, err
		}
		return remotecommand.NewSPDYExecutorForTransports(transport, upgrader, http.MethodPost, u)
	},
}

// A caller runs scripts in a simulated pod, through one of the constructors.
type caller struct {
	*testing.T
	*testkit.Cluster
	construct constructor
}

func newCaller(t *testing.T, constructor string) caller {
	c := testkit.Simulated(t)
	c.StartShellPod("bb")
	return caller{t, c, constructors[constructor]}
}

func forEachConstructor(t *testing.T, test func(caller)) {
	t.Parallel()
	for name := range constructors {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newCaller(t, name))
		})
	}
}

func (c caller) run(ctx context.Context, via *rest.Config, pod, script string, streams remotecommand.StreamOptions) error {
	return c.runArgv(ctx, via, pod, []string{"sh", "-c", script}, streams)
}

func (c caller) runArgv(ctx context.Context, via *rest.Config, pod string, argv []string, streams remotecommand.StreamOptions) error {
	u, err := url.Parse(via.Host + "/api/v1/namespaces/" + c.Namespace + "/pods/" + pod + "/exec")
	testkit.Must(c.T, err)
	query := url.Values{"command": argv, "stdout": {"true"}, "stderr": {"1"}}
	if streams.Stdin != nil {
		query.Set("stdin", "true")
	}
	u.RawQuery = query.Encode()
	executor, err := c.construct(via, u)
	testkit.Must(c.T, err)
	return executor.StreamWithContext(ctx, streams)
}

func codeOf(err error) int {
	if exit, ok := errors.AsType[exec.CodeExitError](err); ok {
		return exit.Code
	}
	return -1
}

func TestStreamsAndCodeNeedOnlyExecRequests(t *testing.T) {
	forEachConstructor(t, func(c caller) {
		onlyExec := testkit.Gateway(c.T, c.Config, func(w http.ResponseWriter, req *http.Request) bool {
			if !testkit.IsExec(req) {
				w.WriteHeader(http.StatusForbidden)
			}
			return !testkit.IsExec(req)
		})
		relay := testkit.Gateway(c.T, c.Config, testkit.Relay(c.T, c.Config, 0))
		for _, via := range []*rest.Config{onlyExec, relay} {
			var stdout, stderr bytes.Buffer
			err := c.run(bounded.Context(c.T), via, "bb", "cat; echo err >&2; exit 7",
				remotecommand.StreamOptions{Stdin: strings.NewReader("in"), Stdout: &stdout, Stderr: &stderr})
			if codeOf(err) != 7 || stdout.String() != "in" || stderr.String() != "err\n" {
				c.Errorf("got %v, %q and %q", err, &stdout, &stderr)
			}
			if err := c.run(bounded.Context(c.T), via, "bb", "exit 3", remotecommand.StreamOptions{}); codeOf(err) != 3 {
				c.Errorf("with no streams, got %v", err)
			}
			testkit.Must(c.T, c.run(bounded.Context(c.T), via, "bb", "echo dropped", remotecommand.StreamOptions{}))
		}
	})
}

func TestAURLThatIsNotAnExecsGoesToClientGo(t *testing.T) {
	forEachConstructor(t, func(c caller) {
		asked := make(chan string, 1)
		server := testkit.Serve(c.T, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			asked <- req.URL.RequestURI()
			w.WriteHeader(http.StatusForbidden)
		}))
		const attach = "/api/v1/namespaces/a/pods/exec/attach?stdout=1"
		u, _ := url.Parse(server.Host + attach)
		executor, err := c.construct(server, u)
		testkit.Must(c.T, err)
		if executor.StreamWithContext(bounded.Context(c.T), remotecommand.StreamOptions{Stdout: io.Discard}) == nil ||
			bounded.Receive(c.T, "the request", asked) != attach {
			c.Error("the request was not sent as it was")
		}
	})
}
