package core

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func TestRequestsThatBeginAtOnceShareOneConnection(t *testing.T) {
	t.Parallel()
	c, dials := testkit.Simulated(t), new(atomic.Int32)
	config := rest.CopyConfig(c.Config)
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		dials.Add(1)
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	client := hasty(t, c, config)
	var running sync.WaitGroup
	for range 32 {
		running.Go(func() {
			if _, err := client.List(bounded.Context(t), "pods", Selection{}); err != nil {
				t.Error(err)
			}
		})
	}
	if running.Wait(); dials.Load() != 1 {
		t.Errorf("got %d dials, want 1", dials.Load())
	}
}
