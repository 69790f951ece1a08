package pipe

import (
	"context"
	"net"
	"sync"
)

// A Listener is a [net.Listener] whose connections are in memory, and so leave a test's clock free to move.
type Listener struct {
	addr     net.Addr
	incoming chan net.Conn
	closed   chan struct{}
	closing  sync.Once
}

// Listen returns one that claims to be at addr.
func Listen(addr net.Addr) *Listener {
	return &Listener{addr: addr, incoming: make(chan net.Conn), closed: make(chan struct{})}
}

// Dial connects to it, whatever the network and the address.
func (l *Listener) Dial(ctx context.Context, _, _ string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case l.incoming <- server:
		return client, nil
	case <-l.closed:
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Accept implements [net.Listener].
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.incoming:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close implements [net.Listener].
func (l *Listener) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return nil
}

// Closed reports whether it has been closed.
func (l *Listener) Closed() bool {
	select {
	case <-l.closed:
		return true
	default:
		return false
	}
}

// Addr implements [net.Listener].
func (l *Listener) Addr() net.Addr { return l.addr }
