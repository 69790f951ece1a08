package forward

import (
	"net"
	"sync/atomic"
	"time"
)

// A localConn notes when its peer has left, after which a failure is no news.
type localConn struct {
	net.Conn
	left atomic.Pointer[time.Time]
}

// mayBeCut reports whether the container runtime may have ended the connection. It does so, in good order,
// a second after the peer has closed its sending side.
func (l *localConn) mayBeCut() bool {
	left := l.left.Load()
	return left != nil && time.Since(*left) >= time.Second
}

func (l *localConn) Read(p []byte) (int, error)  { return l.note(l.Conn.Read(p)) }
func (l *localConn) Write(p []byte) (int, error) { return l.note(l.Conn.Write(p)) }

func (l *localConn) note(n int, err error) (int, error) {
	if err != nil {
		l.left.CompareAndSwap(nil, new(time.Now()))
	}
	return n, err
}

// reset closes it so that the peer cannot take what it has for the whole.
func (l *localConn) reset() {
	if tcp, ok := l.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // it is closed already
	}
	l.Close()
}
