package testkit

import (
	"context"
	"io"
	"net/http"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func TestAGatewayClosesAnUpgradedConnectionWhoseClientHasGone(t *testing.T) {
	conn, ended := upgradeThroughGateway(t, serveSilence(t))
	Must(t, conn.Close())
	bounded.Receive(t, "the gateway to end the request", ended)
}

// In a bubble, a connection has no buffer, so a single byte is more than this server takes.
func TestAGatewayDoesNotOutliveItsTestForAServerThatReadsNothing(t *testing.T) {
	InBubble(t, func(t *testing.T) {
		upstream := serveSilence(t)
		var ended <-chan struct{}
		t.Cleanup(func() { bounded.Receive(t, "the gateway to end the request", ended) })
		conn, ended := upgradeThroughGateway(t, upstream)
		_, err := io.WriteString(conn, "x")
		Must(t, err)
		Must(t, conn.Close())
	})
}

// serveSilence starts a server that upgrades a connection, and then neither reads nor writes nor closes it.
func serveSilence(t *testing.T) *rest.Config {
	over := make(chan struct{})
	t.Cleanup(func() { close(over) })
	return Serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: silence\r\n\r\n")
		<-over
	}))
}

// upgradeThroughGateway returns a connection to upstream, and a channel that is closed once the gateway is done with it.
func upgradeThroughGateway(t *testing.T, upstream *rest.Config) (io.ReadWriteCloser, <-chan struct{}) {
	ended := make(chan struct{})
	config := Gateway(t, upstream, func(_ http.ResponseWriter, req *http.Request) bool {
		context.AfterFunc(req.Context(), func() { close(ended) })
		return false
	})
	config.NextProtos = []string{"http/1.1"}
	client, err := rest.HTTPClientFor(config)
	Must(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, config.Host, nil)
	Must(t, err)
	request.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"silence"}}
	response, err := client.Do(request)
	Must(t, err)
	t.Cleanup(func() { response.Body.Close() })
	if response.StatusCode != http.StatusSwitchingProtocols {
		t.Fatalf("got %s", response.Status)
	}
	return response.Body.(io.ReadWriteCloser), ended
}
