package sim

import (
	"bufio"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/moby/spdystream/spdy"
)

// A bubble panics if a goroutine stays blocked in it, as the server's would that could not accept a stream.
func TestAForwardWhoseClientLeavesEarlyLeavesNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		cluster := New(Options{})
		conn, err := cluster.Config().Dial(t.Context(), "", "")
		must(err)
		_, err = fmt.Fprint(conn, "POST /api/v1/namespaces/default/pods/web/portforward HTTP/1.1\r\nHost: h\r\n"+
			"Connection: Upgrade\r\nUpgrade: SPDY/3.1\r\nX-Stream-Protocol-Version: portforward.k8s.io\r\n\r\n")
		must(err)
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		must(err)
		must(resp.Body.Close())
		if resp.StatusCode != http.StatusSwitchingProtocols {
			t.Fatalf("got %s, want an upgrade", resp.Status)
		}
		framer, err := spdy.NewFramer(conn, conn)
		must(err)
		for id, streamType := range map[spdy.StreamId]string{1: "error", 3: "data"} {
			must(framer.WriteFrame(&spdy.SynStreamFrame{
				StreamId: id, Headers: http.Header{"streamtype": {streamType}, "port": {"80"}, "requestid": {"0"}},
			}))
		}
		must(conn.Close()) // with the replies unread, so that the server cannot send them
		cluster.Close()
		time.Sleep(time.Hour) // the libraries' goroutines end on timers
	})
}
