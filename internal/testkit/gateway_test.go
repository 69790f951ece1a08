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
	upstream := Serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: silence\r\n\r\n")
		<-t.Context().Done()
	}))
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
	Must(t, response.Body.Close())
	if response.StatusCode != http.StatusSwitchingProtocols {
		t.Fatalf("got %s", response.Status)
	}
	bounded.Receive(t, "the gateway to end the request", ended)
}
