package e2e

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
)

func TestACommandNeverRunsWhereItsTargetUsedToBe(t *testing.T) {
	t.Parallel()
	forEachProtocol(t, func(t *testing.T, c *testkit.Cluster, config *rest.Config) {
		c.StartShellPod("other")
		c.Create("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: bb}, ports: [{port: 80}]}}")
		client := connect(t, c, config)
		run := func(target, script string) (string, error) {
			result, err := client.Exec(t.Context(), core.Target{Name: target}, core.ExecOptions{Script: script})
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
		_, err := client.Exec(t.Context(), bb, core.ExecOptions{Script: "echo >>runs"})
		testkit.Must(t, err)
		mu.Lock()
		for _, conn := range dialled {
			if conn.dieIfUnused() {
				struck++
			}
		}
		mu.Unlock()
	}
	result, err := client.Exec(t.Context(), bb, core.ExecOptions{Script: "cat runs"})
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
