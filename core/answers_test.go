package core

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/command/scripts"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// These tests are of answers that only other clusters, or what stands before them, give.

func wantMessage(t *testing.T, err error, kind, part string) {
	t.Helper()
	if wantKind(t, err, kind); !strings.Contains(err.Error(), part) {
		t.Fatalf("got %v, want %q in it", err, part)
	}
}

// throttle answers the first count writes with a Status of that code, and a Retry-After header.
func throttle(code int, count int32, writes *atomic.Int32) testkit.Filter {
	return func(w http.ResponseWriter, req *http.Request) bool {
		if req.Method == http.MethodGet || writes.Add(1) > count {
			return false
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(code)
		fmt.Fprintf(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": %d, "message": "not now"}`, code)
		return true
	}
}

func TestAWriteIsSentAgainOnlyAfterA429(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	create := func(name string, code int, refusals int32) (int32, error) {
		var writes atomic.Int32
		client := hasty(t, c, testkit.Gateway(t, c.Config, throttle(code, refusals, &writes)))
		_, err := client.Create(bounded.Context(t),
			[][]byte{fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": %q}}`, name)},
			WriteOptions{})
		return writes.Load(), err
	}
	if writes, err := create("a", http.StatusTooManyRequests, 3); writes != 4 || err != nil {
		t.Errorf("after three 429s, got %d requests and %v", writes, err)
	}
	_, err := create("b", http.StatusTooManyRequests, 100)
	wantKind(t, err, KindUnavailable)
	writes, err := create("c", http.StatusInternalServerError, 3)
	if wantKind(t, err, KindLost); writes != 1 {
		t.Errorf("after a 500, got %d requests", writes)
	}
}

func TestAnEvictionWaitsOutAny429(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	c.StartShellPod("bb")
	client := hasty(t, c, testkit.Gateway(t, c.Config, throttle(http.StatusTooManyRequests, 30, new(atomic.Int32))))
	testkit.Must(t, client.Evict(bounded.Context(t), Target{Name: "bb"}))
}

func TestTheNotFoundOfAProxySaysNothingOfTheObject(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	client := hasty(t, c, testkit.Gateway(t, c.Config, func(w http.ResponseWriter, req *http.Request) bool {
		http.NotFound(w, req)
		return true
	}))
	_, err := client.Status(bounded.Context(t), Target{Name: "bb"})
	wantMessage(t, err, KindUnavailable, "names no object")
	_, err = client.Delete(bounded.Context(t), Ref{Kind: "pod", Name: "bb"}, DeleteOptions{MissingOK: true})
	wantKind(t, err, KindUnavailable)
}

func TestATimeoutDoesNotCallAPodMissingThatTheListShowed(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	c.StartShellPod("bb")
	ctx, cancel := context.WithCancel(bounded.Context(t))
	client := hasty(t, c, testkit.Gateway(t, c.Config, func(_ http.ResponseWriter, req *http.Request) bool {
		if isWatch(req) {
			cancel()
			<-req.Context().Done()
		}
		return isWatch(req)
	}))
	_, err := client.WaitPod(ctx, Target{Name: "bb"}, Until[*Status]{State: "finished"})
	if wantKind(t, err, KindCanceled); strings.Contains(err.Error(), "does not exist") {
		t.Error(err)
	}
}

func TestANegativeExitCodeIsNoSuccess(t *testing.T) {
	t.Parallel()
	for code, kind := range map[int]string{-1: KindLost, -1073741510: KindExit} {
		c := testkit.Simulated(t)
		c.Create(`{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: main, image: x}]}}`)
		c.AwaitReady("p")
		config := rest.CopyConfig(c.Config)
		config.Wrap(testkit.ReplaceInAnswers(`"exitCode":42`, fmt.Sprintf(`"exitCode":%d`, code)))
		result, err := hasty(t, c, config).Debug(bounded.Context(t), Target{Name: "p"},
			DebugOptions{Command: []string{"sh", "-c", "exit 42"}})
		if wantKind(t, err, kind); result.ExitCode != code {
			t.Errorf("got the code %d, want %d", result.ExitCode, code)
		}
	}
}

func TestACertificateThatDoesNotMatchIsNotWaitedOut(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	config := rest.CopyConfig(c.Config)
	config.ServerName = "another.invalid"
	_, err := hasty(t, c, config).Exec(bounded.Context(t), Target{Name: "bb"}, ExecOptions{Script: "true", Resumable: true})
	if wantMessage(t, err, KindUnavailable, "x509"); strings.Contains(err.Error(), "gave up") {
		t.Errorf("it was tried again: %v", err)
	}
}

func TestASilentConnectionIsNotUsedAgain(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"h2", "http/1.1"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			c := testkit.Simulated(t)
			c.StartShellPod("bb")
			network := testkit.NewNetwork(t, c.Config)
			network.Config.NextProtos = []string{protocol}
			client, timing := hasty(t, c, network.Config), api.DefaultTiming()
			timing.Ping, timing.Request = time.Second, 20*time.Second // client-go would ping after 30 s
			testkit.Must(t, client.api.SetTiming(timing))
			_, err := client.Exec(bounded.Context(t), Target{Name: "bb"}, ExecOptions{
				Script: "echo started; sleep 600", EchoStdout: testkit.OnOutput(func() { network.Strike(testkit.Stall) }),
			})
			wantMessage(t, err, KindLost, "silent")
			_, err = client.Status(bounded.Context(t), Target{Name: "bb"})
			testkit.Must(t, err)
		})
	}
}

func TestAnyLookAtItsPodTellsASessionOfASuccessor(t *testing.T) {
	t.Parallel()
	bb := Target{Name: "bb"}
	for name, look := range map[string]func(*Client) error{
		"resumable": func(client *Client) error {
			_, err := client.Exec(bounded.Context(t), bb, ExecOptions{Script: "true", Resumable: true})
			return err
		},
		"list": func(client *Client) error { _, err := client.ListPods(bounded.Context(t), Selection{}); return err },
	} {
		c := testkit.Simulated(t)
		c.StartShellPod("bb")
		var replaced atomic.Bool // the pod seems to be another, while its container runs on
		var shells atomic.Int32
		config := rest.CopyConfig(c.Config)
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return testkit.RoundTripper(func(req *http.Request) (*http.Response, error) {
				if slices.Contains(req.URL.Query()["command"], scripts.ShellName) {
					shells.Add(1)
				}
				if replaced.Load() && !testkit.IsExec(req) {
					return testkit.ReplaceInAnswers(`"uid":"`, `"uid":"new-`)(next).RoundTrip(req)
				}
				return next.RoundTrip(req)
			})
		})
		client := hasty(t, c, config)
		session, err := client.Session(bounded.Context(t), bb, SessionOptions{})
		testkit.Must(t, err)
		replaced.Store(true)
		testkit.Must(t, look(client))
		_, err = session.Exec(bounded.Context(t), ExecOptions{Command: []string{"true"}})
		if testkit.Must(t, err); shells.Load() != 2 {
			t.Errorf("%s: the session keeps its shell in the old pod", name)
		}
		testkit.Must(t, session.Close(t.Context()))
	}
}
