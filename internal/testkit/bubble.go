package testkit

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/local/pipe"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// InBubble runs a test on a clock that moves only when all its goroutines wait, as [synctest.Test] does. So its waits
// take no time, and no timeout depends on the machine's speed.
//
// A socket would stop that clock. The servers and proxies of this package therefore use connections in memory there,
// with HTTP/1.1 and no TLS, which another process cannot reach. Without TLS kstar does not prefetch.
func InBubble(t *testing.T, test func(*testing.T)) {
	cores <- struct{}{}
	defer func() { <-cores }()
	// A goroutine that waits for a mutex stops the clock too, and then no limit inside the bubble is ever reached.
	watchdog := time.AfterFunc(bounded.Patience, func() {
		debug.SetTraceback("all")
		panic(fmt.Sprintf("%s has hung in its bubble", t.Name()))
	})
	defer watchdog.Stop()
	synctest.Test(t, func(t *testing.T) {
		inBubble.Store(t, true)
		t.Cleanup(func() {
			inBubble.Delete(t)
			time.Sleep(time.Minute) // for the waits of [IgnoreServerWaits] to end
		})
		time.Sleep(time.Until(time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC))) // the clock starts in 2000
		test(t)
	})
}

// client-go spaces the errors that it logs by sleeping until after the last one. That may have been on another clock.
func init() { utilruntime.ErrorHandlers = nil }

// cores limits how many bubbles run at once. They never wait, so more would only take more memory.
var cores = make(chan struct{}, runtime.GOMAXPROCS(0))

// inBubble has the tests that [InBubble] is running.
var inBubble sync.Map

func isInBubble(t testing.TB) bool {
	_, found := inBubble.Load(t)
	return found
}

// listen returns a listener on loopback, or in a bubble one in memory, and the way to it without TLS.
func listen(t testing.TB) (net.Listener, *rest.Config) {
	t.Helper()
	if isInBubble(t) {
		listener := pipe.Listen(&net.UnixAddr{Net: "memory", Name: "testkit.invalid"})
		noProxy := func(*http.Request) (*url.URL, error) { return nil, nil }
		return listener, &rest.Config{Host: "http://" + listener.Addr().String(), Dial: listener.Dial, Proxy: noProxy}
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	Must(t, err)
	return listener, &rest.Config{Host: "http://" + listener.Addr().String()}
}

// dialerOf returns the function with which the clients of config connect.
func dialerOf(config *rest.Config) func(ctx context.Context, network, address string) (net.Conn, error) {
	if config.Dial != nil {
		return config.Dial
	}
	return new(net.Dialer).DialContext
}
