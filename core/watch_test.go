package core

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// hasty returns a client that does in moments what takes minutes.
func hasty(t *testing.T, c *testkit.Cluster, config *rest.Config) *Client {
	return hastyWith(t, config, Options{Namespace: c.Namespace, DebugImage: c.Image})
}

func hastyWith(t *testing.T, config *rest.Config, options Options) *Client {
	client, err := New(config, options)
	testkit.Must(t, err)
	t.Cleanup(client.Close)
	timing := &client.api.Timing
	timing.WatchTerm = time.Second
	timing.FirstRetry, timing.MaxRetry = time.Millisecond, 10*time.Millisecond
	return client
}

// impatient returns a hasty client that soon gives up, for an outage that does not end.
func impatient(t *testing.T, c *testkit.Cluster, config *rest.Config) *Client {
	client := hasty(t, c, config)
	client.api.Timing.Outage = 200 * time.Millisecond
	return client
}

// These are the limits that docs/architecture.md states for a watch.
const maxLookups, maxQueued = 32, 256

func watchLabelled(t *testing.T, client *Client) *Watch {
	watch, err := client.Watch(bounded.Context(t), "cm", WatchOptions{Selection: Selection{Labels: "a=b"}, SkipInitial: true})
	testkit.Must(t, err)
	t.Cleanup(watch.Close)
	return watch
}

func createLabelled(c *testkit.Cluster, name string) {
	c.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {a: b}}}", name)
}

func wantNext(t *testing.T, watch *Watch, want string) {
	t.Helper()
	event, open := <-watch.Events()
	if !open {
		t.Fatalf("the watch ended with %v, want %s", watch.Err(), want)
	}
	if got := fmt.Sprint(event.Type, " ", event.Object.Name, " resynced=", event.Resynced); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func wantKind(t *testing.T, err error, kind string) {
	t.Helper()
	if err == nil || fault.KindOf(err) != kind {
		t.Fatalf("got %v (%q), want an error of kind %s", err, fault.KindOf(err), kind)
	}
}

func isWatch(req *http.Request) bool  { return req.URL.Query().Has("watch") }
func isLookup(req *http.Request) bool { return req.URL.Query().Has("resourceVersionMatch") }

func TestAQuietWatchResumesFromItsBookmark(t *testing.T) {
	t.Parallel()
	testkit.InBubble(t, func(t *testing.T) {
		c := testkit.Simulated(t)
		var resumedAt atomic.Value
		watch := watchLabelled(t,
			hasty(t, c, testkit.Gateway(t, c.Config, func(_ http.ResponseWriter, req *http.Request) bool {
				resumedAt.Store(req.URL.Query().Get("resourceVersion"))
				return false
			})))
		unrelated := c.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: unrelated}}")
		testkit.Eventually(t, "a watch from the bookmark", func() bool {
			return resumedAt.Load() == unrelated.GetResourceVersion()
		})
		createLabelled(c, "first")
		wantNext(t, watch, "ADDED first resynced=false")
	})
}

func TestAWatchFailsWhenTheOutageLasts(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	network := testkit.NewNetwork(t, c.Config)
	watch := watchLabelled(t, impatient(t, c, network.Config))
	network.SetDown(true)
	for range watch.Events() {
		t.Error("got an event")
	}
	wantKind(t, watch.Err(), KindUnavailable)
}

func TestWhichRefusalsEndAWatch(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		answers []int
		goesOn  bool
	}{
		"a right is withdrawn":          {[]int{200, 403}, false},
		"the server has just restarted": {[]int{200, 503, 403}, true},
		"a token has expired":           {[]int{200, 401}, true},
		"the new one is refused too":    {[]int{200, 401, 401}, false},
	} {
		t.Run(name, func(t *testing.T) {
			c := testkit.Simulated(t)
			var count atomic.Int32
			watch := watchLabelled(t,
				hasty(t, c, testkit.Gateway(t, c.Config, func(w http.ResponseWriter, req *http.Request) bool {
					if !isWatch(req) || int(count.Add(1)) > len(test.answers) {
						return false
					}
					w.WriteHeader(test.answers[count.Load()-1])
					return true
				})))
			createLabelled(c, "first")
			if test.goesOn {
				wantNext(t, watch, "ADDED first resynced=false")
			} else {
				<-watch.Events()
				wantKind(t, watch.Err(), KindForbidden)
			}
		})
	}
}

func TestADepartureWhoseHistoryIsGoneIsMarked(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	createLabelled(c, "x")
	watch := watchLabelled(t,
		hasty(t, c, testkit.Gateway(t, c.Config, func(w http.ResponseWriter, req *http.Request) bool {
			if isLookup(req) {
				w.WriteHeader(http.StatusGone)
			}
			return isLookup(req)
		})))
	c.Patch("v1/ConfigMap", "x", "{metadata: {labels: null}}")
	wantNext(t, watch, "UNMATCHED x resynced=true")
}

func TestLookupsOverlapUpToABoundAndKeepTheirOrder(t *testing.T) {
	t.Parallel()
	const count = 3 * maxLookups
	c := testkit.Simulated(t)
	for i := range count {
		createLabelled(c, fmt.Sprint("cm-", i))
	}
	var inFlight atomic.Int32
	full := make(chan struct{})
	release := sync.OnceFunc(func() { close(full) })
	watch := watchLabelled(t,
		hasty(t, c, testkit.Gateway(t, c.Config, func(_ http.ResponseWriter, req *http.Request) bool {
			if isLookup(req) {
				defer inFlight.Add(-1)
				if n := inFlight.Add(1); n == maxLookups {
					release()
				} else if n > maxLookups {
					t.Errorf("%d lookups are in flight", n)
				}
				select {
				case <-full:
				case <-req.Context().Done():
				}
			}
			return false
		})))
	for i := range count {
		c.Patch("v1/ConfigMap", fmt.Sprint("cm-", i), "{metadata: {labels: null}}")
	}
	for i := range count {
		wantNext(t, watch, fmt.Sprintf("UNMATCHED cm-%d resynced=false", i))
	}
}

func TestAConsumerThatDoesNotReadStopsTheReading(t *testing.T) {
	t.Parallel()
	testkit.InBubble(t, func(t *testing.T) {
		c := testkit.Simulated(t)
		// An endless server is held up only if the client stops reading.
		var sent atomic.Int64
		blocked := make(chan struct{})
		config := testkit.Gateway(t, c.Config, func(w http.ResponseWriter, req *http.Request) bool {
			if !isWatch(req) || sent.Load() > 0 {
				return false
			}
			defer close(blocked)
			padding := strings.Repeat("x", 64<<10)
			for sent.Add(1) < 20*maxQueued {
				http.NewResponseController(w).SetWriteDeadline(time.Now().Add(2 * time.Second))
				if _, err := fmt.Fprintf(w,
					`{"type": "MODIFIED", "object": {"metadata": {"uid": "u", "resourceVersion": %q}, "data": {"k": %q}}}`,
					strconv.FormatInt(sent.Load(), 10), padding); err != nil {
					break
				}
			}
			return true
		})
		watchLabelled(t, hasty(t, c, config))
		bounded.Receive(t, "the server to be held up", blocked)
		if sent.Load() > 2*maxQueued {
			t.Errorf("the client took %d events that no one had asked for", sent.Load())
		}
	})
}

func TestA404FromAProxyDeletesNothing(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	createLabelled(c, "alive")
	var watches, lookups atomic.Int32
	watch := watchLabelled(t,
		hasty(t, c, testkit.Gateway(t, c.Config, func(w http.ResponseWriter, req *http.Request) bool {
			refused := isWatch(req) && watches.Add(1) == 1 || isLookup(req) && lookups.Add(1) == 1
			if refused {
				http.NotFound(w, req)
			}
			return refused
		})))
	c.Patch("v1/ConfigMap", "alive", "{metadata: {labels: null}}")
	wantNext(t, watch, "UNMATCHED alive resynced=false")
}

func TestObjectsGoWithTheirKindWhileTheWatchIsCutOff(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	c.Create(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
		spec: {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1}]}}`)
	c.Create("{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}")
	network := testkit.NewNetwork(t, c.Config)
	client, err := New(network.Config, Options{Namespace: c.Namespace})
	testkit.Must(t, err)
	defer client.Close()
	watch, err := client.Watch(bounded.Context(t), "widgets", WatchOptions{SkipInitial: true})
	testkit.Must(t, err)
	network.SetDown(true)
	c.Delete("apiextensions.k8s.io/v1/CustomResourceDefinition", "widgets.example.com")
	network.SetDown(false)
	wantNext(t, watch, "DELETED w resynced=true")
	<-watch.Events()
	wantKind(t, watch.Err(), KindNotFound)
}

func TestATimeoutHidesNothing(t *testing.T) {
	t.Parallel()
	const timeout = 15 * time.Second
	start := func(t *testing.T, filter testkit.Filter) (*testkit.Cluster, *Watch) {
		c := testkit.Simulated(t)
		createLabelled(c, "x")
		client, err := New(testkit.Gateway(t, c.Config, filter), Options{Namespace: c.Namespace})
		testkit.Must(t, err)
		t.Cleanup(client.Close)
		watch, err := client.Watch(bounded.Context(t), "cm",
			WatchOptions{Selection: Selection{Labels: "a=b"}, SkipInitial: true, Timeout: timeout})
		testkit.Must(t, err)
		t.Cleanup(watch.Close)
		return c, watch
	}
	t.Run("in an outage", func(t *testing.T) {
		testkit.InBubble(t, func(t *testing.T) {
			_, watch := start(t, func(w http.ResponseWriter, req *http.Request) bool {
				if isWatch(req) {
					w.WriteHeader(http.StatusBadGateway)
				}
				return isWatch(req)
			})
			<-watch.Events()
			wantKind(t, watch.Err(), KindUnavailable)
		})
	})
	t.Run("during a lookup", func(t *testing.T) {
		testkit.InBubble(t, func(t *testing.T) {
			c, watch := start(t, func(_ http.ResponseWriter, req *http.Request) bool {
				if isLookup(req) {
					time.Sleep(timeout + time.Second)
				}
				return false
			})
			c.Patch("v1/ConfigMap", "x", "{metadata: {labels: null}}")
			wantNext(t, watch, "UNMATCHED x resynced=false")
			if <-watch.Events(); !watch.TimedOut() {
				t.Errorf("it ended with %v", watch.Err())
			}
		})
	})
}
