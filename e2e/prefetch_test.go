package e2e

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func TestACommandNeverRunsWhereItsTargetUsedToBe(t *testing.T) {
	t.Parallel()
	forEachProtocol(t, onRealClock, func(t *testing.T, c *testkit.Cluster, config *rest.Config) {
		c.StartShellPod("other")
		c.Create("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: bb}, ports: [{port: 80}]}}")
		client := connect(t, c, config)
		run := func(target, script string) (string, error) {
			result, err := client.Exec(bounded.Context(t), core.Target{Name: target}, core.ExecOptions{Script: script})
			if err != nil {
				return "", err
			}
			return result.Pod + ": " + result.Stdout, nil
		}
		want := func(target, script, outcome string) {
			t.Helper()
			got, err := run(target, script)
			testkit.Must(t, err)
			wantEqual(t, got, outcome)
		}
		const mark = "echo ran >>runs; hostname"
		want("svc/web", mark, "bb: bb\n")
		c.Patch("v1/Service", "web", "{spec: {selector: {app: other}}}")
		want("svc/web", mark, "other: other\n")
		c.Patch("v1/Service", "web", "{spec: {selector: {app: none}}}")
		_, err := run("svc/web", mark)
		wantError(t, err, core.KindUnavailable, "has no pods")
		for _, pod := range []string{"bb", "other"} {
			want(pod, "cat runs", pod+": ran\n")
		}
	})
}

func replaceShellPod(t *testing.T, c *testkit.Cluster, name string) {
	c.Delete("v1/Pod", name)
	testkit.Eventually(t, "the pod to go", func() bool {
		_, err := c.Resource("v1/Pod").Get(t.Context(), name, metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	})
	c.StartShellPod(name)
}

// An upgrade is bound to the container that has the name at that instant, which may be the old pod's.
func TestAnEarlyUpgradeIsNotUsedForAnotherPodOfTheSameName(t *testing.T) {
	t.Parallel()
	c, execs := withPods(t), new(atomic.Int32)
	client := connect(t, c, countingExecs(t, c.Config, execs))
	_, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{Script: "echo old >>runs"})
	testkit.Must(t, err)
	replaceShellPod(t, c, "bb")
	result, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{Script: "echo new >>runs; cat runs"})
	testkit.Must(t, err)
	wantEqual(t, result.Stdout, "new\n")
	wantEqual(t, execs.Load(), 3)
}

func TestAnEarlyUpgradeMayDieDuringASlowLookAtThePod(t *testing.T) {
	t.Parallel()
	c, died := withPods(t), make(chan struct{})
	var troubled, struck atomic.Bool
	client := connect(t, c, testkit.Gateway(t, c.Config, func(w http.ResponseWriter, req *http.Request) bool {
		switch {
		case !troubled.Load():
		case !testkit.IsExec(req):
			select {
			case <-died:
			case <-req.Context().Done():
			}
			time.Sleep(silence / 3) // this is the fault
		case !struck.Swap(true):
			defer close(died)
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n\r\n")
				conn.Close()
			}
			return true
		}
		return false
	}))
	for _, want := range []string{"ran\n", "ran\nran\n"} {
		result, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{Script: "echo ran >>runs; cat runs"})
		testkit.Must(t, err)
		wantEqual(t, result.Stdout, want)
		troubled.Store(true)
	}
}

func TestAConnectionThatWasDialledAheadMayHaveDied(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	config := testkit.Gateway(t, c.Config)
	var mu sync.Mutex
	var dialled []*dyingConn
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		mu.Lock()
		defer mu.Unlock()
		dialled = append(dialled, &dyingConn{Conn: conn})
		return dialled[len(dialled)-1], err
	}
	client, struck := connect(t, c, config), 0
	for range 20 {
		_, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{Script: "echo >>runs"})
		testkit.Must(t, err)
		mu.Lock()
		for _, conn := range dialled {
			if conn.dieIfUnused() {
				struck++
			}
		}
		mu.Unlock()
	}
	result, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{Script: "cat runs"})
	testkit.Must(t, err)
	wantEqual(t, len(result.Stdout), 20)
	wantEqual(t, struck > 0, true)
}

// A dyingConn finds out only at its next write that its other end has gone.
type dyingConn struct {
	net.Conn
	writes       atomic.Int32
	dead, closed atomic.Bool
}

func (d *dyingConn) dieIfUnused() bool {
	const handshake = 2
	return d.writes.Load() == handshake && !d.closed.Load() && !d.dead.Swap(true)
}

func (d *dyingConn) Write(p []byte) (int, error) {
	if d.writes.Add(1); d.dead.Load() {
		return 0, syscall.ECONNRESET
	}
	return d.Conn.Write(p)
}

func (d *dyingConn) Close() error {
	d.closed.Store(true)
	return d.Conn.Close()
}
