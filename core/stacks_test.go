package core

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// These tests imitate proxies, runtimes and distributions that the lab does not have, or has only in its matrix.

func reply(w http.ResponseWriter, format string, args ...any) bool {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, format, args...)
	return true
}

// holdWatches answers no watch, as nginx does not until there is an event.
func holdWatches(_ http.ResponseWriter, req *http.Request) bool {
	isWatch := req.URL.Query().Get("watch") == "true"
	if isWatch {
		<-req.Context().Done()
	}
	return isWatch
}

func TestNothingWaitsForTheHeadersOfAWatch(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	c.StartShellPod("bb")
	client := hasty(t, c, testkit.Gateway(t, c.Config, holdWatches))
	client.api.Timing.WatchTerm = time.Hour
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	_, err := client.WaitPod(ctx, Target{Name: "bb"}, Until[*Status]{State: "ready"})
	testkit.Must(t, err)
	watch, err := client.Watch(ctx, "pods", WatchOptions{})
	testkit.Must(t, err)
	defer watch.Close()
	if event, open := <-watch.Events(); !open || event.Object.Name != "bb" {
		t.Errorf("got %+v and %v", event, watch.Err())
	}
	following, err := client.Follow(ctx, FollowOptions{Target: Target{Name: "bb"}})
	testkit.Must(t, err)
	following.Close()
	testkit.Must(t, ctx.Err())
}

func TestEventsAndLinesComeThroughAProxyThatHoldsStreamsBack(t *testing.T) {
	t.Parallel()
	testkit.InBubble(t, func(t *testing.T) {
		c := testkit.Simulated(t)
		c.Create(`{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: main, image: busybox,
		command: [sh, -c, "echo hello; sleep 3600"]}]}}`)
		c.AwaitReady("p")
		client := hasty(t, c, testkit.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			held := httptest.NewRecorder()
			c.Sim.ServeHTTP(held, req)
			maps.Copy(w.Header(), held.Header())
			w.WriteHeader(held.Code)
			held.Body.WriteTo(w)
		})))
		client.api.Timing.WatchTerm = time.Hour
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
		defer cancel()

		following, err := client.Follow(ctx, FollowOptions{Target: Target{Name: "p"}})
		testkit.Must(t, err)
		defer following.Close()
		watch, err := client.Watch(ctx, "cm", WatchOptions{SkipInitial: true})
		testkit.Must(t, err)
		defer watch.Close()
		c.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: new}}")
		if line, event := <-following.Lines(), <-watch.Events(); line.Text != "hello" || event.Type != Added {
			t.Errorf("got %+v and %+v", line, event)
		}
	})
}

// A node keeps only a container's last two runs, which a quick crash loop soon replaces.
func TestALastLineWithoutAnEndOutlivesItsRun(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	c.StartShellPod("bb")
	var requests atomic.Int32
	client := hasty(t, c, testkit.Gateway(t, c.Config, func(w http.ResponseWriter, req *http.Request) bool {
		switch {
		case !strings.HasSuffix(req.URL.Path, "/log"):
			return false
		case requests.Add(1) == 1:
			return reply(w, "2030-01-01T00:00:01Z run 1\n2030-01-01T00:00:02Z end 1")
		case req.URL.Query().Get("previous") == "true":
			return reply(w, "2030-01-01T00:00:10Z run 2\n")
		}
		return reply(w, "2030-01-01T00:00:20Z run 3\n")
	}))
	following, err := client.Follow(bounded.Context(t), FollowOptions{Target: Target{Name: "bb"}, Timeout: time.Minute})
	testkit.Must(t, err)
	defer following.Close()
	for _, want := range []string{"run 1", "end 1", "run 2", "run 3"} {
		if line := <-following.Lines(); line.Text != want {
			t.Fatalf("got %q and %v, want %q", line.Text, following.Err(), want)
		}
	}
}

func TestALateRefusalOfAWatchStillComesAtItsStart(t *testing.T) {
	t.Parallel()
	c, reviewed := testkit.Simulated(t), make(chan struct{})
	client := hasty(t, c, testkit.Gateway(t, c.Config, func(w http.ResponseWriter, req *http.Request) bool {
		switch {
		case strings.HasSuffix(req.URL.Path, "/selfsubjectaccessreviews"):
			close(reviewed)
			return reply(w, `{"status": {"allowed": false}}`)
		case req.URL.Query().Get("watch") == "true":
			select {
			case <-reviewed:
			case <-req.Context().Done():
			}
			http.Error(w, "no watching", http.StatusForbidden)
			return true
		}
		return false
	}))
	_, err := client.Watch(bounded.Context(t), "pods", WatchOptions{})
	wantKind(t, err, KindForbidden)
}

func TestARefusedUpgradeNamesItsLikelyCause(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	c.StartShellPod("bb")
	long := ExecOptions{Command: []string{"echo", strings.Repeat("x", 20_000)}, Verify: VerifyNever}
	withStdin := ExecOptions{Command: []string{"cat"}, Stdin: strings.NewReader("")}
	for _, test := range []struct {
		version    string
		code       int
		over       Transport
		options    ExecOptions
		kind, hint string
	}{
		{"v1.34.3", http.StatusBadRequest, TransportAuto, long, KindLimit, "pass large data on stdin"},
		{"v1.29.4", http.StatusForbidden, TransportAuto, withStdin, KindUnavailable, "Kubernetes 1.29 does not take"},
		{"v1.30.0", http.StatusForbidden, TransportAuto, withStdin, KindUnavailable, "must let SPDY or WebSocket"},
		{"v1.34.3", http.StatusForbidden, TransportSPDY, withStdin, KindUnavailable, "only spdy was tried"},
	} {
		config := testkit.Gateway(t, c.Config, func(w http.ResponseWriter, req *http.Request) bool {
			if req.URL.Path == "/version" {
				return reply(w, `{"gitVersion": %q}`, test.version)
			}
			if testkit.IsExec(req) {
				w.WriteHeader(test.code)
			}
			return testkit.IsExec(req)
		})
		client := hastyWith(t, config, Options{Namespace: c.Namespace, Transport: test.over})
		_, err := client.Exec(bounded.Context(t), Target{Name: "bb"}, test.options)
		wantKind(t, err, test.kind)
		if hint := err.(*Error).Hint(); !strings.Contains(hint, test.hint) { //nolint:errorlint // it is never wrapped
			t.Errorf("got the hint %q, want %q in it", hint, test.hint)
		}
	}
	_, err := New(c.Config, Options{Transport: "quic"})
	wantMessage(t, err, KindInvalid, "want auto, spdy or websocket")
}

// behindTheAPIServer serves each exec in the container main with run, so that the probe for a relay finds none.
func behindTheAPIServer(run sim.Runner) testkit.Filter {
	return func(w http.ResponseWriter, req *http.Request) bool {
		return testkit.IsExec(req) && req.URL.Query().Get("container") == "main" && sim.ServeExec(w, req, run) == nil
	}
}

func TestAVirtualNodeCountsAsARelay(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		toleration, node string
		isVirtual        bool
	}{
		{"virtual-kubelet.io/provider", `{"labels": {"type": "virtual-kubelet"}}`, true},
		{"virtual-node.liqo.io/not-allowed", `{"labels": {"liqo.io/type": "virtual-node"}}`, true},
		{"virtual-node.liqo.io/not-allowed", "", true}, // it may not be read
		{"virtual-node.liqo.io/not-allowed", `{"labels": {}}`, false},
		{"example.com/other", "", false},
	} {
		c := testkit.Simulated(t)
		c.Create(`{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {tolerations: [{key: %s, operator: Exists}],
			containers: [{name: main, image: busybox, command: [sleep, "600"]}]}}`, test.toleration)
		c.AwaitReady("p")
		saysSuccess := behindTheAPIServer(func(context.Context, sim.Process) (int, error) { return 0, nil })
		client := hasty(t, c, testkit.Gateway(t, c.Config, saysSuccess, func(w http.ResponseWriter, req *http.Request) bool {
			switch {
			case !strings.Contains(req.URL.Path, "/nodes/"):
				return false
			case test.node == "":
				http.Error(w, "not for you", http.StatusForbidden)
				return true
			}
			return reply(w, `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-1", %s}`, test.node[1:])
		}))
		for range 2 { // the second knows already that there is no relay before the API server
			_, err := client.Exec(bounded.Context(t), Target{Name: "p"}, ExecOptions{Command: []string{"false"}})
			if test.isVirtual {
				wantKind(t, err, KindLost)
			} else {
				testkit.Must(t, err)
			}
		}
	}
}

func TestACommandWithStdinRunsWhereCRIOFindsNoShell(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	c.StartBarePod("bare")
	for complaint, kind := range map[string]string{
		`time="2026-01-01T00:00:00Z" level=error msg="exec failed: unable to start container process: ` +
			`exec: \"sh\": executable file not found in $PATH"`: "",
		"executable file `sh` not found in $PATH: No such file or directory": "",
		"words that no one has seen":                                         KindLost,
	} {
		var ran atomic.Int32
		client := hasty(t, c, testkit.Gateway(t, c.Config, behindTheAPIServer(func(_ context.Context, p sim.Process) (int, error) {
			if p.Argv[0] == "sh" {
				go io.Copy(io.Discard, p.Stdin)
				fmt.Fprintln(p.Stderr, complaint)
				return 255, nil
			}
			ran.Add(1)
			_, err := io.Copy(p.Stdout, p.Stdin)
			return 0, err
		})))
		result, err := client.Exec(bounded.Context(t), Target{Name: "bare"},
			ExecOptions{Command: []string{"/tool"}, Stdin: strings.NewReader("input")})
		if kind != "" {
			wantKind(t, err, kind)
		} else if err != nil || result.Stdout != "input" || ran.Load() != 1 {
			t.Errorf("after %q got %+v and %v", complaint, result, err)
		}
	}
}

// asOpenShift serves the group example.com with the kinds Template and Project. A project goes when it is watched.
func asOpenShift(requests chan<- string) testkit.Filter {
	const (
		version = `{"groupVersion": "example.com/v1", "version": "v1"}`
		project = `{"apiVersion": "example.com/v1", "kind": "Project", "metadata": {"name": "a", "uid": "1", "resourceVersion": "1"}}`
	)
	return func(w http.ResponseWriter, req *http.Request) bool {
		path, ours := strings.CutPrefix(req.URL.Path, "/apis/example.com/v1")
		switch {
		case req.URL.Path == "/apis":
			return reply(w, `{"kind": "APIGroupList", "groups": [{"name": "example.com", "versions": [%s], "preferredVersion": %[1]s}]}`, version)
		case !ours:
			return false
		case path == "":
			return reply(w, `{"kind": "APIResourceList", "groupVersion": "example.com/v1", "resources": [
				{"name": "processedtemplates", "kind": "Template", "namespaced": true, "verbs": ["create"]},
				{"name": "templates", "kind": "Template", "namespaced": true, "verbs": ["create", "get", "list"]},
				{"name": "projects", "kind": "Project", "verbs": ["delete", "get", "list", "watch"]}]}`)
		case req.Method == http.MethodDelete:
			return reply(w, `{"kind": "Status", "apiVersion": "v1", "status": "Success"}`)
		case req.URL.Query().Get("watch") == "true":
			requests <- "watch"
			return reply(w, `{"type": "DELETED", "object": %s}`, project)
		case path == "/projects":
			return reply(w, `{"metadata": {"resourceVersion": "1"}, "items": [%s]}`, project)
		case path == "/projects/a":
			return reply(w, project)
		}
		requests <- path[strings.LastIndex(path, "/"):]
		return reply(w, `{"metadata": {"resourceVersion": "1"}, "items": []}`)
	}
}

func TestOpenShiftsTemplatesAndProjects(t *testing.T) {
	t.Parallel()
	c, requests := testkit.Simulated(t), make(chan string, 1000)
	client := hasty(t, c, testkit.Gateway(t, c.Config, asOpenShift(requests)))
	_, err := client.List(bounded.Context(t), "Template", Selection{})
	testkit.Must(t, err)
	if got := bounded.Receive(t, "a list", requests); got != "/templates" {
		t.Errorf("it listed %s", got)
	}
	_, err = client.Delete(bounded.Context(t), Ref{Kind: "project", Name: "a"}, DeleteOptions{})
	testkit.Must(t, err)
	if len(requests) == 0 {
		t.Error("the deletion has returned while the project was still there")
	}
}

// A wrapper with state, such as a limit on the rate of requests, must see all of a client's commands.
func TestWrapTransportIsNotCalledForEachCommand(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	c.StartShellPod("bb")
	var wrappings atomic.Int32
	config := rest.CopyConfig(c.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		wrappings.Add(1)
		return testkit.RoundTripper(func(req *http.Request) (*http.Response, error) {
			resp, err := next.RoundTrip(req)
			if err == nil {
				resp.Body = struct{ io.ReadCloser }{resp.Body} // as one that counts bytes does
			}
			return resp, err
		})
	})
	client := hasty(t, c, config)
	before := wrappings.Load()
	for range 3 {
		_, err := client.Exec(bounded.Context(t), Target{Name: "bb"}, ExecOptions{Script: "exit 7"})
		wantKind(t, err, KindExit)
	}
	if added := wrappings.Load() - before; added != 0 {
		t.Errorf("it was called %d more times", added)
	}
}
