package forward

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"
)

var errHalfClosed = errors.New("its answer may not be whole, as the node waits only a second for that " +
	"once a client has closed its sending side")

// A localConn notes how its peer has stopped. TCP does not tell a peer that has left from one that only sends no more.
type localConn struct {
	net.Conn
	stoppedSending atomic.Pointer[time.Time]
	hasFailed      atomic.Bool
	// awaitsAnswer is whether the peer has spoken last, or has been sent more since it has stopped.
	awaitsAnswer atomic.Bool
}

// hasLeft reports whether the peer seems to want nothing more, so that a failure is no news.
func (l *localConn) hasLeft() bool {
	return l.hasFailed.Load() || l.stoppedSending.Load() != nil && !l.awaitsAnswer.Load()
}

// mayBeCut reports whether the container runtime may have ended the connection. It does so, in good order,
// a second after the peer has closed its sending side.
func (l *localConn) mayBeCut() bool {
	stopped := l.stoppedSending.Load()
	return stopped != nil && time.Since(*stopped) >= time.Second
}

func (l *localConn) Read(p []byte) (int, error) {
	n, err := l.Conn.Read(p)
	if n > 0 {
		l.awaitsAnswer.Store(true)
	}
	if errors.Is(err, io.EOF) {
		l.stoppedSending.CompareAndSwap(nil, new(time.Now()))
	} else if err != nil {
		l.hasFailed.Store(true)
	}
	return n, err
}

func (l *localConn) Write(p []byte) (int, error) {
	l.awaitsAnswer.Store(l.stoppedSending.Load() != nil) // before the peer can have read p, and closed
	n, err := l.Conn.Write(p)
	if err != nil {
		l.hasFailed.Store(true)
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
