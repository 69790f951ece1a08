//go:build e2e

package e2e

import (
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func TestAnAnswerThatTheRuntimeCutsAfterAHalfCloseIsReset(t *testing.T) {
	t.Parallel()
	forEachProtocol(t, onRealClock, func(t *testing.T, c *testkit.Cluster, config *rest.Config) {
		client, log := connectWithLog(t, c, config)
		_, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{
			Script: `nc -ll -p 8080 -e sh -c 'echo first; sleep 600' >/dev/null 2>&1 & until netstat -ltn | grep -q 8080; do sleep 0.1; done`,
		})
		testkit.Must(t, err)
		forward, err := client.Forward(bounded.Context(t), bb, core.ForwardOptions{Port: "8080"})
		testkit.Must(t, err)
		defer forward.Close()
		// A client that has had the last word is not taken to have left.
		for _, lastWord := range []string{"", "question"} {
			conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", forward.Addr().String())
			testkit.Must(t, err)
			defer conn.Close()
			_, err = io.ReadFull(conn, make([]byte, len("first\n")))
			testkit.Must(t, err)
			_, err = io.WriteString(conn, lastWord)
			testkit.Must(t, errors.Join(err, conn.(*net.TCPConn).CloseWrite()))
			if _, err := io.ReadAll(conn); err == nil {
				t.Error("it ended in good order")
			}
			wantEqual(t, strings.Contains(log.String(), "its answer may not be whole"), lastWord != "")
		}
	})
}
