package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

var quiet = flag.Duration("quiet", silence*4/3,
	"how long commands stay quiet, which is longer than a connection may be silent")

func TestABrokenConnectionIsLostAndRunsNothingTwice(t *testing.T) {
	t.Parallel()
	forEachProtocol(t, onRealClock, func(t *testing.T, c *testkit.Cluster, config *rest.Config) {
		for _, fault := range []testkit.Fault{testkit.Close, testkit.Reset, testkit.Stall} {
			for _, form := range []string{"argv", "script", "stdin"} {
				t.Run(string(fault)+"/"+form, func(t *testing.T) {
					t.Parallel()
					network := testkit.NewNetwork(t, config)
					client := connect(t, c, network.Config)
					starts := fmt.Sprintf("starts-%s-%s", fault, form)
					var struck time.Time
					options := core.ExecOptions{
						Script:     "echo >>" + starts + "; echo so far; sleep 600; exit 7",
						EchoStdout: testkit.OnOutput(func() { struck = time.Now(); network.Strike(fault) }),
					}
					switch form {
					case "argv":
						options.Command, options.Script = []string{"sh", "-c", options.Script}, ""
					case "stdin":
						needsStdin(t, c, config)
						options.Stdin = strings.NewReader(strings.Repeat("x", 30<<20))
					}
					result, err := client.Exec(bounded.Context(t), bb, options)
					wantError(t, err, core.KindLost, "may still be running")
					t.Logf("after %s: %v", time.Since(struck).Round(time.Millisecond), err)
					wantEqual(t, result.ExitCode, -1)
					wantEqual(t, result.Stdout, "so far\n")

					result, err = connect(t, c, c.Config).Exec(bounded.Context(t), bb, core.ExecOptions{Command: []string{"cat", starts}})
					testkit.Must(t, err)
					wantEqual(t, result.Stdout, "\n")
				})
			}
		}
	})
}

func TestSlownessIsNotSilence(t *testing.T) {
	t.Parallel()
	const size = 30 << 20
	pause := fmt.Sprintf("sleep %.0f; ", quiet.Seconds())
	forEachProtocol(t, onClusterClock, func(t *testing.T, c *testkit.Cluster, config *rest.Config) {
		client := connect(t, c, config)
		cases := map[string]core.ExecOptions{
			"quiet":        {Script: pause + fmt.Sprint("echo ", size)},
			"paused stdin": {Script: pause + "wc -c", Stdin: strings.NewReader(strings.Repeat("x", size))},
			"paused stdin, unverified": {
				Script: pause + "wc -c", Stdin: strings.NewReader(strings.Repeat("x", size)), Verify: core.VerifyNever,
			},
			"slow reader": {
				Command:    []string{"head", "-c", "1000000", "/dev/zero"}, // so little that the server is done, and closes
				EchoStdout: testkit.OnOutput(func() { time.Sleep(*quiet) }),
			},
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer time.AfterFunc(*quiet+bounded.Patience, cancel).Stop()
		failures := make(chan error, len(cases))
		for name, options := range cases {
			go func() {
				want := fmt.Sprint(size)
				if name == "slow reader" {
					want = strings.Repeat("\x00", 1000000)
				}
				result, err := client.Exec(ctx, bb, options)
				if err != nil || strings.TrimSpace(result.Stdout) != want {
					err = errors.Join(fmt.Errorf("%s lost something", name), err)
				}
				failures <- err
			}()
		}
		for range cases {
			if err := <-failures; err != nil {
				t.Error(err)
			}
		}
	})
}

func TestARelayThatDropsTheEndIsLost(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	const output, endMark = "0123456789", 31
	for _, dropped := range []int{1, endMark - 1, endMark, endMark + 3, 1000} {
		client := connect(t, c, testkit.Gateway(t, c.Config, testkit.Relay(t, c.Config, dropped)))
		for _, options := range []core.ExecOptions{{Script: "printf " + output}, {Command: []string{"printf", output}}} {
			result, err := client.Exec(bounded.Context(t), bb, options)
			wantError(t, err, core.KindLost, "although the server says Success")
			wantEqual(t, result.ExitCode, -1)
			// All that can show of a cut mark is its first byte, which the program may as well have written.
			wantEqual(t, strings.TrimSuffix(result.Stdout, "\036"),
				output[:max(0, min(len(output), len(output)+endMark-dropped))])
		}
	}
}

// A slowReader counts what it is given, at about 30 MiB a second.
type slowReader struct{ count int }

func (r *slowReader) Write(p []byte) (int, error) {
	time.Sleep(time.Duration(len(p)) * 30 * time.Nanosecond)
	r.count += len(p)
	return len(p), nil
}

func TestARelaysPingsCostACommandWithStdinNoOutput(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	client := connect(t, c, testkit.Gateway(t, c.Config, testkit.PingingRelay(t, c.Config, 0, time.Millisecond)))
	const size = 16 << 20 // more than the sockets on the way hold
	var output slowReader
	_, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{
		Command: []string{"cat"}, Stdin: strings.NewReader(strings.Repeat("x", size)), Stdout: &output,
	})
	testkit.Must(t, err)
	wantEqual(t, output.count, size)
}

func TestWithoutAShellARelayCannotBeChecked(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	relayed := connect(t, c, testkit.Gateway(t, c.Config, testkit.Relay(t, c.Config, 0)))
	_, err := relayed.Exec(bounded.Context(t), bare, core.ExecOptions{Command: c.BareCommand})
	wantError(t, err, core.KindLost, "Client.Debug")

	translated := connect(t, c, testkit.Gateway(t, c.Config, testkit.RefuseSPDY))
	_, err = translated.Exec(bounded.Context(t), bare, core.ExecOptions{Command: c.BareCommand, Stdin: silentStdin(t)})
	wantError(t, err, core.KindLost, "comes from a relay")

	// This is the lie that the rest is about.
	result, err := relayed.Exec(bounded.Context(t), bb, core.ExecOptions{Command: []string{"false"}, Verify: core.VerifyNever})
	testkit.Must(t, err)
	wantEqual(t, result.Verified, false)
}

func TestWhatTheURLHolds(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	urls := &buffer{}
	client := connect(t, c,
		testkit.Gateway(t, c.Config, testkit.CapURLs, func(_ http.ResponseWriter, req *http.Request) bool {
			if testkit.IsExec(req) {
				fmt.Fprintf(urls, "%q\n", req.URL.Query()["command"])
			}
			return false
		}))

	for range 2 {
		_, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{Command: []string{"echo", "a b"}})
		testkit.Must(t, err)
	}
	wantEqual(t, urls.String(), `["true"]`+"\n"+strings.Repeat(`["echo" "a b"]`+"\n", 2)) // one probe, and argv untouched

	result, err := client.Exec(bounded.Context(t), bb,
		core.ExecOptions{Script: `echo "$PASSWORD"`, Env: map[string]string{"PASSWORD": "hunter2"}})
	testkit.Must(t, err)
	wantEqual(t, result.Stdout, "hunter2\n")
	wantEqual(t, strings.Contains(urls.String(), "hunter2"), false)

	// The script that copies files is the longest of those that travel in the URL.
	testkit.Must(t, client.WriteFile(bounded.Context(t),
		core.File{Target: bb, Path: "/tmp/" + strings.Repeat("x", 200)}, "text", nil))

	result, err = client.Exec(bounded.Context(t), bb, core.ExecOptions{Command: []string{"echo", strings.Repeat("x", 20000)}})
	wantError(t, err, core.KindLimit, "stdin")
	wantEqual(t, result, nil)
}

func TestRefusalsBeforeTheUpgrade(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	for _, test := range []struct {
		code       int
		body       string
		kind, part string
	}{
		{http.StatusInternalServerError, `container not found ("main")`, core.KindUnavailable, "container not found"},
		{http.StatusNotFound, "pod does not exist", core.KindUnavailable, "pod does not exist"},
		{http.StatusInternalServerError, "rpc error: code = Unavailable", core.KindUnavailable, "rpc error"},
		{http.StatusBadRequest, `{"kind": "Status", "message": "a webhook denied it"}`, core.KindInvalid, "webhook"},
		{http.StatusBadRequest, "no upgrades here", core.KindUnavailable, "must let SPDY or WebSocket"},
		// The second try is over WebSocket, where the upgrade that the gateway gave up on is the start.
		{http.StatusGatewayTimeout, "", core.KindLost, "504"},
	} {
		client := connect(t, c, testkit.Gateway(t, c.Config, func(w http.ResponseWriter, req *http.Request) bool {
			if testkit.IsExec(req) {
				http.Error(w, test.body, test.code)
			}
			return testkit.IsExec(req)
		}))
		_, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{Script: "true"})
		wantError(t, err, test.kind, test.part)
	}
}

func TestAProxyThatStripsTheSPDYUpgradeIsAskedOnce(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	upgrades := &buffer{}
	client := connect(t, c, testkit.Gateway(t, c.Config, func(_ http.ResponseWriter, req *http.Request) bool {
		fmt.Fprint(upgrades, req.Header.Get("Upgrade"), " ")
		if req.Header.Get("Upgrade") != "websocket" {
			req.Header.Del("Upgrade")
			req.Header.Del("Connection")
		}
		return false
	}))
	for range 2 {
		_, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{Script: "exit 4"})
		wantError(t, err, core.KindExit, "code 4")
	}
	if got := strings.Fields(upgrades.String()); !slices.Equal(got, []string{"SPDY/3.1", "websocket", "websocket"}) {
		t.Errorf("got the upgrades %q", got)
	}
}

func TestOneFailureOfAGatewayDoesNotEndSPDY(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	var execs atomic.Int32
	client := connect(t, c, testkit.Gateway(t, c.Config, func(w http.ResponseWriter, req *http.Request) bool {
		first := testkit.IsExec(req) && execs.Add(1) == 1
		if first {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return first
	}))
	_, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{Script: "true"})
	testkit.Must(t, err)
	// Over WebSocket this would be lost.
	_, err = client.Exec(bounded.Context(t), bare, core.ExecOptions{Command: c.BareCommand, Stdin: silentStdin(t)})
	testkit.Must(t, err)
}

func TestSilenceCountsAgainOnceUnverifiedStdinIsThrough(t *testing.T) {
	t.Parallel()
	forEachProtocol(t, onClusterClock, func(t *testing.T, c *testkit.Cluster, config *rest.Config) {
		network := testkit.NewNetwork(t, config)
		_, err := connect(t, c, network.Config).Exec(bounded.Context(t), bb, core.ExecOptions{
			Script: "cat >/dev/null; sleep 2; echo read; sleep 600",
			Stdin:  strings.NewReader(strings.Repeat("x", 1<<20)), Verify: core.VerifyNever,
			EchoStdout: testkit.OnOutput(func() { network.Strike(testkit.Stall) }),
		})
		wantError(t, err, core.KindLost, "silent")
	})
}

func TestStdinThatFailsOrNeverEnds(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	client := connect(t, c, c.Config)
	_, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{
		Command: []string{"cat"},
		Stdin:   io.MultiReader(strings.NewReader("half"), iotest.ErrReader(fmt.Errorf("bad disk: %w", io.EOF))),
	})
	wantError(t, err, core.KindLost, "bad disk")

	endless, writer := io.Pipe()
	defer writer.Close()
	_, err = client.Exec(bounded.Context(t), bb, core.ExecOptions{Script: "sleep 1; exit 6", Stdin: endless})
	wantError(t, err, core.KindExit, "code 6")
}
