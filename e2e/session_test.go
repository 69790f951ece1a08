package e2e

import (
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func TestTheExecScenarioHoldsOnASession(t *testing.T) {
	t.Parallel()
	for name, route := range protocols {
		t.Run(name, func(t *testing.T) {
			runEdited(t, onClusterClock, "../testdata/scenarios/exec.star", route, func(text string) string {
				changed := regexp.MustCompile(`(pod\.exec(?:\(|, ))"bb"`).ReplaceAllString(text, "${1}session")
				wantEqual(t, changed != text, true)
				return changed + `session = pod.session("bb")`
			})
		})
	}
}

// countingExecs returns a way to upstream that counts the execs in real containers.
func countingExecs(t *testing.T, upstream *rest.Config, count *atomic.Int32) *rest.Config {
	return testkit.Gateway(t, upstream, func(_ http.ResponseWriter, req *http.Request) bool {
		if testkit.IsExec(req) && !strings.Contains(req.URL.Query().Get("container"), "probe") {
			count.Add(1)
		}
		return false
	})
}

func TestTheCommandsOfASessionShareOneExec(t *testing.T) {
	t.Parallel()
	c, execs := withPods(t), new(atomic.Int32)
	client := connect(t, c, countingExecs(t, c.Config, execs))
	plain, err := client.Session(bounded.Context(t), bb, core.SessionOptions{})
	testkit.Must(t, err)
	debug, err := client.DebugSession(bounded.Context(t), bare, core.DebugSessionOptions{})
	testkit.Must(t, err)
	for range 20 {
		for _, session := range []*core.Session{plain, debug} {
			_, err := session.Exec(bounded.Context(t),
				core.ExecOptions{Script: "exit $CODE", Env: map[string]string{"CODE": "3"}, Workdir: "/"})
			wantError(t, err, core.KindExit, "code 3")
		}
	}
	wantEqual(t, execs.Load(), 2)
	testkit.Must(t, errors.Join(plain.Close(t.Context()), debug.Close(t.Context())))
}

func TestADebugSessionServesDeferredCallsAndEndsWithItsRun(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	expect(t, c, 0, `^deferred\n$`, "run", "--debug-image", c.Image, "-e", `
later = []
defer(lambda: pod.exec(later[0], ["echo", "deferred"], echo = True))
later.append(pod.debug_session("bare", name = "left-open", timeout = "3m"))`)
	expect(t, c, 0, `^left-open terminated\n$`, "run", "-e", `
for e in pod.watch(name = "bare", timeout = "3m"):
    last = e.status.containers[-1]
    if last.state != "running":
        exit(0, last.name + " " + last.state)`)
}

func TestACutLosesOnlyTheCommandInFlight(t *testing.T) {
	t.Parallel()
	forEachProtocol(t, onClusterClock, func(t *testing.T, c *testkit.Cluster, config *rest.Config) {
		needsStdin(t, c, config)
		network := testkit.NewNetwork(t, config)
		session, err := connect(t, c, network.Config).Session(bounded.Context(t), bb, core.SessionOptions{})
		testkit.Must(t, err)
		defer session.Close(t.Context())
		for _, strike := range []testkit.Fault{testkit.Close, testkit.Reset, testkit.Stall} {
			result, err := session.Exec(bounded.Context(t), core.ExecOptions{
				Script:     "echo once >>runs; echo started; sleep 600",
				EchoStdout: testkit.OnOutput(func() { network.Strike(strike) }),
			})
			wantError(t, err, core.KindLost, "may still be running")
			wantEqual(t, result.Stdout+strconv.Itoa(result.ExitCode), "started\n-1")
			network.Strike(testkit.Close) // or the look at the pod would wait out the same stall
			testkit.Eventually(t, "a new connection", func() bool {
				_, err = session.Exec(bounded.Context(t), core.ExecOptions{Command: []string{"true"}})
				return fault.KindOf(err) != core.KindUnavailable
			})
			testkit.Must(t, err)
		}
		result, err := session.Exec(bounded.Context(t), core.ExecOptions{Command: []string{"cat", "runs"}})
		testkit.Must(t, err)
		wantEqual(t, result.Stdout, "once\nonce\nonce\n")
	})
}

// The first process of a container ignores SIGTERM, so on a real node the old container outlives its pod.
func TestASessionFollowsItsTransfersToAReplacedPod(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	session, err := connect(t, c, c.Config).Session(bounded.Context(t), bb, core.SessionOptions{})
	testkit.Must(t, err)
	defer session.Close(t.Context())
	replaceShellPod(t, c, "bb")
	_, err = session.Exec(bounded.Context(t), core.ExecOptions{Script: "cat >new", Stdin: strings.NewReader("x")})
	testkit.Must(t, err)
	result, err := session.Exec(bounded.Context(t), core.ExecOptions{Command: []string{"cat", "new"}})
	testkit.Must(t, err)
	wantEqual(t, result.Stdout, "x")
}
