package remotecommand_test

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
	"github.com/kstar-run/kstar/remotecommand"
)

// A requestLog names each request that passes a gateway.
type requestLog struct {
	mu    sync.Mutex
	names []string
}

func (l *requestLog) note(_ http.ResponseWriter, req *http.Request) bool {
	name := "read"
	switch {
	case isProbe(req):
		name = "probe"
	case testkit.IsExec(req) && len(req.URL.Query()["command"]) > 3:
		name = "wrapped"
	case testkit.IsExec(req):
		name = "plain"
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.names = append(l.names, name)
	return false
}

// want checks the requests since the last call, in any order.
func (l *requestLog) want(t *testing.T, names string) {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	slices.Sort(l.names)
	if got := strings.Join(l.names, " "); got != names {
		t.Errorf("got the requests %q, want %q", got, names)
	}
	l.names = nil
}

func (c caller) trusting() caller {
	construct := c.construct
	c.construct = func(config *rest.Config, u *url.URL) (remotecommand.Executor, error) {
		executor, err := construct(config, u)
		return remotecommand.TrustStatus(executor), err
	}
	return c
}

func (c caller) runQuietly(via *rest.Config, pod, script string) error {
	return c.run(bounded.Context(c.T), via, pod, script, remotecommand.StreamOptions{})
}

func TestAServerIsSearchedOnceAndAPodIsReadOnceAMinute(t *testing.T) {
	t.Parallel()
	testkit.InBubble(t, func(t *testing.T) {
		c, log := newCaller(t, "SPDY"), &requestLog{}
		via := testkit.Gateway(t, c.Config, log.note)
		for _, want := range []string{"plain probe read", "plain", "plain"} {
			testkit.Must(t, c.runQuietly(via, "bb", "true"))
			log.want(t, want)
		}
		time.Sleep(time.Minute)
		testkit.Must(t, c.runQuietly(via, "bb", "true"))
		log.want(t, "plain read")

		// This has the same address, and no certificate that could tell the two apart.
		relay := testkit.Gateway(t, c.Config, log.note, testkit.RefuseSPDY, func(w http.ResponseWriter, req *http.Request) bool {
			return testkit.IsExec(req) && sim.ServeExec(w, req, func(context.Context, sim.Process) (int, error) { return 0, nil }) == nil
		})
		if relay.Host != via.Host {
			t.Fatalf("%s is not %s", relay.Host, via.Host)
		}
		for _, want := range []string{"probe probe read wrapped", "wrapped"} { // SPDY is tried only once too
			wantUnknown(t, c.runQuietly(relay, "bb", "false"))
			log.want(t, want)
		}
	})
}

func TestCopiesOfAConfigShareTheSearch(t *testing.T) {
	t.Parallel()
	c, log := newCaller(t, "WebSocket"), &requestLog{}
	via := testkit.Gateway(t, c.Config, func(w http.ResponseWriter, req *http.Request) bool { return isProbe(req) && log.note(w, req) })
	var commands sync.WaitGroup
	for range 8 {
		commands.Go(func() {
			if err := c.runQuietly(rest.CopyConfig(via), "bb", "true"); err != nil {
				t.Error(err)
			}
		})
	}
	commands.Wait()
	log.want(t, "probe")
}

func TestAVirtualNodesSuccessIsNotBelieved(t *testing.T) {
	forEachConstructor(t, func(c caller) {
		c.Create(`{apiVersion: v1, kind: Pod, metadata: {name: burst}, spec: {containers: [{name: main, image: busybox}],
			tolerations: [{key: virtual-kubelet.io/provider, operator: Exists}]}}`)
		c.AwaitReady("burst")
		saysSuccess := behindTheAPIServer(func(context.Context, sim.Process) (int, error) { return 0, nil })
		for _, unreadable := range []string{"nodes", "pods"} {
			testkit.Must(c.T, c.Sim.Refuse(sim.Refusal{Resource: unreadable}))
			wantUnknown(c.T, c.runQuietly(testkit.Gateway(c.T, c.Config, saysSuccess), "burst", "false"))
		}
	})
}

func TestAPodIsNotRememberedBeforeItHasANode(t *testing.T) {
	t.Parallel()
	c := newCaller(t, "SPDY")
	c.Create(`{apiVersion: v1, kind: Pod, metadata: {name: burst}, spec: {containers: [{name: main, image: busybox}],
		schedulingGates: [{name: held}], tolerations: [{key: virtual-kubelet.io/provider, operator: Exists}]}}`)
	testkit.Must(t, c.Sim.Refuse(sim.Refusal{Resource: "nodes"}))
	var isScheduled atomic.Bool
	saysSuccess := behindTheAPIServer(func(context.Context, sim.Process) (int, error) { return 0, nil })
	via := testkit.Gateway(t, c.Config, func(w http.ResponseWriter, req *http.Request) bool {
		return isScheduled.Load() && saysSuccess(w, req)
	})
	wantNotStarted(t, c.runQuietly(via, "burst", "false"), "")
	c.Patch("v1/Pod", "burst", "{spec: {schedulingGates: null}}")
	c.AwaitReady("burst")
	isScheduled.Store(true)
	wantUnknown(t, c.runQuietly(via, "burst", "false"))
}

func TestACommandThatNeedsItsPodIsNotStartedWhileThatCannotBeRead(t *testing.T) {
	t.Parallel()
	c := newCaller(t, "SPDY")
	c.StartBarePod("bare")
	testkit.Must(t, c.Sim.Refuse(sim.Refusal{Resource: "pods", Kind: "unavailable", Times: 2}))
	testkit.Must(t, c.runQuietly(c.Config, "bb", "true"))
	wantNotStarted(t, c.runArgv(bounded.Context(t), c.Config, "bare", c.BareCommand, remotecommand.StreamOptions{}), "refuse to get pods")
	testkit.Must(t, c.runArgv(bounded.Context(t), c.Config, "bare", c.BareCommand, remotecommand.StreamOptions{}))
}

func TestClustersBehindOneAddressAreSearchedApart(t *testing.T) {
	t.Parallel()
	c := newCaller(t, "SPDY")
	relay := testkit.Relay(t, c.Config, 0)
	front := testkit.Gateway(t, c.Config, func(w http.ResponseWriter, req *http.Request) bool {
		return strings.HasSuffix(req.Header.Get("Authorization")+req.Header.Get("Cluster"), "relayed") && relay(w, req)
	})
	for _, choose := range []func(config *rest.Config, cluster string){
		func(config *rest.Config, cluster string) { config.BearerToken = cluster },
		func(config *rest.Config, cluster string) {
			config.Wrap(func(next http.RoundTripper) http.RoundTripper {
				return testkit.RoundTripper(func(req *http.Request) (*http.Response, error) {
					req.Header.Set("Cluster", cluster)
					return next.RoundTrip(req)
				})
			})
		},
	} {
		for _, cluster := range []string{"direct", "relayed"} {
			config := rest.CopyConfig(front)
			choose(config, cluster)
			if err := c.runQuietly(config, "bb", "exit 7"); codeOf(err) != 7 {
				t.Errorf("%s: got %v", cluster, err)
			}
		}
	}
}

func TestOnlyTheRightToExecIsNeeded(t *testing.T) {
	t.Parallel()
	c, log := newCaller(t, "SPDY"), &requestLog{}
	c.StartBarePod("bare")
	testkit.Must(t, c.Sim.Refuse(sim.Refusal{Resource: "pods"}))
	via := testkit.Gateway(t, c.Config, log.note)
	for _, want := range []string{"read wrapped", "wrapped"} {
		if err := c.runQuietly(via, "bb", "exit 7"); codeOf(err) != 7 {
			t.Errorf("got %v", err)
		}
		log.want(t, want)
	}
	testkit.Must(t, c.runArgv(bounded.Context(t), via, "bare", c.BareCommand, remotecommand.StreamOptions{}))
}

func TestTrustStatusSendsOnlyTheCommand(t *testing.T) {
	forEachConstructor(t, func(c caller) {
		c, log := c.trusting(), &requestLog{}
		var stdout strings.Builder
		err := c.run(bounded.Context(c.T), testkit.Gateway(c.T, c.Config, log.note), "bb", "cat; exit 7",
			remotecommand.StreamOptions{Stdin: strings.NewReader("in"), Stdout: &stdout})
		if codeOf(err) != 7 || stdout.String() != "in" {
			c.Errorf("got %v and %q", err, &stdout)
		}
		log.want(c.T, "plain")
	})
}

func TestAContainerWithoutAShellBehindARelayNeedsTrust(t *testing.T) {
	forEachConstructor(t, func(c caller) {
		c.StartBarePod("bare")
		// The search gets an upgrade, as from a relay, and every command gets the runtime's own status.
		upgrade := testkit.Relay(c.T, c.Config, 0)
		relay := testkit.Gateway(c.T, c.Config, func(w http.ResponseWriter, req *http.Request) bool {
			return isProbe(req) && upgrade(w, req)
		})
		err := c.runArgv(bounded.Context(c.T), relay, "bare", c.BareCommand, remotecommand.StreamOptions{})
		if strings.HasSuffix(c.Name(), "transports") {
			wantNotStarted(c.T, err, "has no sh")
		} else {
			wantUnknown(c.T, err)
		}
		if !strings.Contains(err.Error(), "TrustStatus") {
			c.Errorf("%v names no remedy", err)
		}
		trusting := c.trusting()
		testkit.Must(c.T, trusting.runArgv(bounded.Context(c.T), relay, "bare", c.BareCommand, remotecommand.StreamOptions{}))
		if err := trusting.runQuietly(relay, "bare", "true"); codeOf(err) != 127 {
			c.Errorf("for a missing program, got %v", err)
		}
	})
}
