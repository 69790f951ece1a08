package testrun

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/pipe"
)

// A network is all that a test's http can reach: its forwards and stand-ins, which are in memory, and with
// sim.allow the real one.
type network struct {
	allowed   atomic.Bool
	mu        sync.Mutex
	listeners map[string]*pipe.Listener
	standIns  []urlStandIn
	answered  []answeredRequest
}

func (n *network) listen(_, address string) (net.Listener, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	at, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	for port := uint16(40000); at.Port() == 0; port++ {
		if free := netip.AddrPortFrom(at.Addr(), port); n.listeners[free.String()] == nil {
			at = free
		}
	}
	if taken := n.listeners[at.String()]; taken != nil && !taken.Closed() {
		return nil, errors.New("address already in use")
	}
	n.listeners[at.String()] = pipe.Listen(net.TCPAddrFromAddrPort(at))
	return n.listeners[at.String()], nil
}

// RoundTrip keeps no connection, as a real one that stayed open would stop the clock for good.
func (n *network) RoundTrip(req *http.Request) (*http.Response, error) {
	if resp := n.standInFor(req); resp != nil {
		return resp, nil
	}
	address := req.URL.Host
	if req.URL.Hostname() == "localhost" {
		address = net.JoinHostPort("127.0.0.1", req.URL.Port())
	}
	n.mu.Lock()
	forward := n.listeners[address]
	n.mu.Unlock()
	switch {
	case forward != nil:
		return (&http.Transport{DialContext: forward.Dial, DisableKeepAlives: true}).RoundTrip(req)
	case n.allowed.Load():
		return (&http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}).RoundTrip(req)
	}
	return nil, fault.New(fault.Denied, "this script may not use HTTP, but for its forwards").
		WithHint(`say what %s answers with sim.url, or to reach it, call sim.allow("http")`, req.URL.Host)
}
