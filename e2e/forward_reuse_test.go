package e2e

import (
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

const page = "hello\n"

// servePage has bb answer on its port 8080.
func servePage(t *testing.T, c *testkit.Cluster) {
	if c.Sim != nil {
		testkit.Must(t, c.Sim.Serve(sim.Server{Port: 8080, Body: page}))
		testkit.Must(t, c.Sim.Serve(sim.Server{Port: 8080, Path: "/other", Body: strings.Repeat("other\n", 20_000)}))
		return
	}
	_, err := connect(t, c, c.Config).Exec(bounded.Context(t), bb, core.ExecOptions{
		Script: "cd /tmp; echo hello >page; yes other | head -n 20000 >other; httpd -p 8080 >/dev/null 2>&1",
	})
	testkit.Must(t, err)
}

// wantPage makes one connection, and does not try again.
func wantPage(t *testing.T, address string) {
	t.Helper()
	request, err := http.NewRequestWithContext(bounded.Context(t), http.MethodGet, "http://"+address+"/page", nil)
	testkit.Must(t, err)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	testkit.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	testkit.Must(t, err)
	wantEqual(t, string(body), page)
}

func forwardToPage(t *testing.T, c *testkit.Cluster, config *rest.Config) string {
	client, _ := connectOver(t, c, config, core.TransportSPDY)
	forward, err := client.Forward(bounded.Context(t), bb, core.ForwardOptions{Port: "8080"})
	testkit.Must(t, err)
	t.Cleanup(forward.Close)
	return forward.Addr().String()
}

func withShellPod(t *testing.T) *testkit.Cluster {
	c := newCluster(t)
	c.StartShellPod("bb")
	return c
}

func TestForwardedConnectionsInARowShareTheirUpgrades(t *testing.T) {
	t.Parallel()
	c := withShellPod(t)
	var upgrades atomic.Int64
	counting := testkit.Gateway(t, c.Config, func(_ http.ResponseWriter, req *http.Request) bool {
		if strings.HasSuffix(req.URL.Path, "/portforward") {
			upgrades.Add(1)
		}
		return false
	})
	servePage(t, c)
	var address string
	// On a busy machine a connection may be too slow to be trusted again.
	testkit.Eventually(t, "a first client to get the upgrade that has checked the pod", func() bool {
		upgrades.Store(0)
		address = forwardToPage(t, c, counting)
		wantPage(t, address)
		return upgrades.Load() == 1
	})
	const connections = 40
	for range connections {
		wantPage(t, address)
	}
	// A client may come while the one before is still being closed.
	if got := upgrades.Load(); got > connections/2 {
		t.Errorf("%d connections took %d upgrades", connections, got)
	}
}

func TestAForwardServesTheNextConnectionAfterItsIdleOnesHaveBroken(t *testing.T) {
	t.Parallel()
	c := withShellPod(t)
	network := testkit.NewNetwork(t, c.Config)
	servePage(t, c)
	address := forwardToPage(t, c, network.Config)
	for _, fault := range []testkit.Fault{testkit.Close, testkit.Reset, testkit.Stall} {
		wantPage(t, address)
		network.Strike(fault)
		wantPage(t, address)
	}
}

func TestAForwardGoesOnToThePodThatTakesTheName(t *testing.T) {
	t.Parallel()
	c := withShellPod(t)
	servePage(t, c)
	address := forwardToPage(t, c, c.Config)
	wantPage(t, address)
	_, err := connect(t, c, c.Config).Delete(bounded.Context(t), core.Ref{Kind: "pod", Name: "bb"}, core.DeleteOptions{})
	testkit.Must(t, err)
	c.StartShellPod("bb")
	servePage(t, c)
	wantPage(t, address)
}

func TestAForwardFollowsTheTargetPortOfAService(t *testing.T) {
	t.Parallel()
	c := withShellPod(t)
	servePage(t, c)
	c.Create("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: bb}, ports: [{port: 80, targetPort: 8080}]}}")
	setTargetPort := func(port string) {
		expect(t, c, 0, "", "run", "-e", `k8s.patch("svc/web", patch = {"spec": {"ports": [{"port": 80, "targetPort": `+port+`}]}})`)
	}
	client, log := connectOver(t, c, c.Config, core.TransportSPDY)
	forward, err := client.Forward(bounded.Context(t), core.Target{Name: "svc/web"}, core.ForwardOptions{Port: "80"})
	testkit.Must(t, err)
	defer forward.Close()
	wantPage(t, forward.Addr().String())

	setTargetPort("8081")
	if conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", forward.Addr().String()); err == nil { // or is reset
		defer conn.Close()
	}
	log.await(t, "port 80 of svc/web lost a connection to port 8081 of pod bb: nothing listens there")
	setTargetPort("8080")
	wantPage(t, forward.Addr().String())
}

// What the server leaves unread of one connection can hold up the streams of later ones.
func TestAClientThatSendsTooMuchAndLeavesHarmsNoOther(t *testing.T) {
	t.Parallel()
	c := withShellPod(t)
	servePage(t, c)
	address := forwardToPage(t, c, c.Config)
	for _, excess := range []int{0, 1, 100 << 10, 4 << 20} {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		testkit.Must(t, err)
		_, _ = io.WriteString(conn, "GET /other HTTP/1.0\r\n\r\n"+strings.Repeat("x", excess)) // it may be reset
		conn.Close()
		for range 6 {
			wantPage(t, address)
		}
	}
}
