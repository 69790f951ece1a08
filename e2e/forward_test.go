package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// manyZeros are more than the buffers on the way can hold.
const manyZeros = 48 << 20

func serveZeros(t *testing.T, c *testkit.Cluster) {
	if c.Sim != nil {
		testkit.Must(t, c.Sim.Serve(sim.Server{Port: 8080, Body: strings.Repeat("\x00", manyZeros)}))
		return
	}
	_, err := connect(t, c, c.Config).Exec(bounded.Context(t), bb, core.ExecOptions{
		Script: fmt.Sprintf("cd /tmp; dd if=/dev/zero of=zeros bs=1 count=0 seek=%d; httpd -p 8080 >/dev/null 2>&1",
			manyZeros),
	})
	testkit.Must(t, err)
}

func TestACutForwardIsResetAndTheNextConnectionWorks(t *testing.T) {
	t.Parallel()
	forEachProtocol(t, onRealClock, func(t *testing.T, c *testkit.Cluster, config *rest.Config) {
		network := testkit.NewNetwork(t, config)
		client, log := connectWithLog(t, c, network.Config)
		forward, err := client.Forward(bounded.Context(t), bb, core.ForwardOptions{Port: "8080"})
		testkit.Must(t, err)
		defer forward.Close()
		get := func(afterHead func()) (int64, error) {
			conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", forward.Addr().String())
			testkit.Must(t, err)
			defer conn.Close()
			_, err = io.WriteString(conn, "GET /zeros HTTP/1.0\r\n\r\n")
			answer := bufio.NewReader(conn)
			for line := ""; err == nil && line != "\r\n"; {
				line, err = answer.ReadString('\n')
			}
			if err != nil {
				return 0, err
			}
			afterHead()
			return io.Copy(io.Discard, answer)
		}

		if _, err := get(nil); err == nil {
			t.Fatal("nothing listens, and there was an answer")
		}
		log.await(t, "nothing listens there")
		serveZeros(t, c)
		if got, err := get(func() { network.Strike(testkit.Close) }); err == nil {
			t.Fatalf("it ended in good order after %d of %d bytes", got, manyZeros)
		}
		got, err := get(func() {})
		testkit.Must(t, err)
		wantEqual(t, got, manyZeros)
		wantEqual(t, strings.Count(log.String(), "lost a connection"), 2)
	})
}

// The check for leaks in TestMain judges the simulator's side of these connections.
func TestEveryConnectionToAPortWhereNothingListensIsReset(t *testing.T) {
	t.Parallel()
	forEachProtocol(t, onRealClock, func(t *testing.T, c *testkit.Cluster, config *rest.Config) {
		client, log := connectWithLog(t, c, config)
		forward, err := client.Forward(bounded.Context(t), bb, core.ForwardOptions{Port: "8080"})
		testkit.Must(t, err)
		defer forward.Close()
		const connections = 20
		for range connections {
			conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", forward.Addr().String())
			if err == nil {
				_, err = io.Copy(io.Discard, conn)
				conn.Close()
			}
			if err == nil {
				t.Fatal("nothing listens, and the connection ended in good order")
			}
		}
		wantEqual(t, strings.Count(log.String(), "nothing listens there"), connections)
	})
}
