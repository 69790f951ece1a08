// Package listen listens on one TCP port of several addresses.
package listen

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/kstar-run/kstar/internal/fault"
)

// Localhost stands for 127.0.0.1, and for ::1 if the machine has that.
const Localhost = "localhost"

// Check refuses addresses that are neither IP addresses nor [Localhost].
func Check(addresses []string) error {
	if len(addresses) == 0 {
		return fault.New(fault.Invalid, "no address is given")
	}
	for _, address := range addresses {
		if _, err := netip.ParseAddr(address); err != nil && address != Localhost {
			return fault.New(fault.Invalid, "%q is neither an IP address nor %s", address, Localhost)
		}
	}
	return nil
}

// A Group is a [net.Listener] for one port of several addresses.
type Group struct {
	accepted chan acceptance
	closed   chan struct{}
	closing  sync.Once

	mu        sync.Mutex
	listeners []net.Listener
}

type acceptance struct {
	conn net.Conn
	err  error
}

// NewGroup returns one that does not listen yet. Accept may be called meanwhile, and waits.
func NewGroup() *Group { return &Group{accepted: make(chan acceptance), closed: make(chan struct{})} }

// Listen listens on a port of all addresses that [Check] has accepted, or of none. A client that is given "localhost"
// may choose either of its addresses, so another program must not have the port on one of them.
// The port zero means any that is free on all.
func (g *Group) Listen(addresses []string, port int) error {
	const attempts = 5 // the system picks a port that is free on the first address
	listeners, err := listenAtAll(expand(addresses), port)
	for attempt := 1; err != nil && port == 0 && attempt < attempts; attempt++ {
		listeners, err = listenAtAll(expand(addresses), port)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.listeners = listeners
	for _, listener := range listeners {
		go g.pass(listener)
	}
	return err
}

func expand(addresses []string) (ips []netip.Addr) {
	for _, address := range addresses {
		if address != Localhost {
			ips = append(ips, netip.MustParseAddr(address).Unmap())
			continue
		}
		ips = append(ips, netip.MustParseAddr("127.0.0.1"))
		if trial, err := listenAt(netip.IPv6Loopback(), 0); err == nil {
			trial.Close()
			ips = append(ips, netip.IPv6Loopback())
		}
	}
	slices.SortFunc(ips, netip.Addr.Compare)
	return slices.Compact(ips)
}

func listenAt(ip netip.Addr, port int) (net.Listener, error) {
	network := "tcp6"
	if ip.Is4() { // so that 0.0.0.0 does not open IPv6 too
		network = "tcp4"
	}
	address := netip.AddrPortFrom(ip, uint16(port)) //nolint:gosec // it is a port
	return new(net.ListenConfig).Listen(context.Background(), network, address.String())
}

func listenAtAll(ips []netip.Addr, port int) (listeners []net.Listener, _ error) {
	for _, ip := range ips {
		listener, err := listenAt(ip, port)
		if err != nil {
			for _, opened := range listeners {
				opened.Close()
			}
			return nil, err
		}
		listeners, port = append(listeners, listener), PortOf(listener.Addr())
	}
	return listeners, nil
}

func (g *Group) pass(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		select {
		case g.accepted <- acceptance{conn: conn, err: err}:
		case <-g.closed:
			if tcp, ok := conn.(*net.TCPConn); ok {
				_ = tcp.SetLinger(0) // a reset, as for those that the system still holds
				tcp.Close()
			}
			return
		}
	}
}

// Accept returns the next connection to any of the addresses.
func (g *Group) Accept() (net.Conn, error) {
	select {
	case next := <-g.accepted:
		return next.conn, next.err
	case <-g.closed:
		return nil, net.ErrClosed
	}
}

// Close frees the port, and resets the connections that have not been accepted. It may be called again.
func (g *Group) Close() (err error) {
	g.closing.Do(func() { close(g.closed) })
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, listener := range g.listeners {
		err = errors.Join(err, listener.Close())
	}
	return err
}

// Addr returns the first of Addrs, which must have one.
func (g *Group) Addr() net.Addr { return g.Addrs()[0] }

// Addrs returns where it listens, those of IPv4 first.
func (g *Group) Addrs() (addrs []net.Addr) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, listener := range g.listeners {
		addrs = append(addrs, listener.Addr())
	}
	return addrs
}

// PortOf returns the port of a TCP address.
func PortOf(addr net.Addr) int { return int(netip.MustParseAddrPort(addr.String()).Port()) }
