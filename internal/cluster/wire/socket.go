package wire

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"
)

// silentPeriods is how many ping periods a socket may stay silent.
const silentPeriods = 3

// ErrSilent marks the end of a connection whose pings went unanswered.
var ErrSilent = errors.New("the connection was silent")

// A socket is an upgraded connection that notices when the other side has gone silent.
//
// Silence is counted only while Read is blocked, and any byte ends it. Pings at a fixed period
// would destroy output: one that reaches a server which has already closed is answered with a
// reset, and the reset discards what a slow reader had not fetched yet.
type socket struct {
	io.ReadWriter
	conn   net.Conn
	period time.Duration

	reads           atomic.Uint64 // counts starts and ends of Read, so it is odd while one is blocked
	silenceExpected atomic.Bool   // stdin may be holding up the pings
	silent          atomic.Bool
}

func newSocket(body io.ReadWriter, conn net.Conn, period time.Duration) *socket {
	if tlsConn, ok := conn.(*tls.Conn); ok {
		conn = tlsConn.NetConn() // closing the TLS layer writes, and so can block
	}
	return &socket{ReadWriter: body, conn: conn, period: period}
}

func (s *socket) Read(p []byte) (int, error) {
	s.reads.Add(1)
	defer s.reads.Add(1)
	return s.ReadWriter.Read(p)
}

// Close never blocks, and ends any Read or Write.
func (s *socket) Close() error { return s.conn.Close() }

// closeAfter closes the socket after a while, unless spare has been called by then.
func (s *socket) closeAfter(d time.Duration) (spare func() bool) {
	return time.AfterFunc(d, func() { s.Close() }).Stop
}

// guard asks for pings while the socket is silent and closes it when they go unanswered.
// It counts its own ticks, not elapsed time, so that a suspended process asks before it gives up.
func (s *socket) guard(done <-chan struct{}, pings chan<- struct{}) {
	const ticksPerPeriod = 5
	ticker := time.NewTicker(s.period / ticksPerPeriod)
	defer ticker.Stop()
	var read uint64
	for ticks := 0; ticks < silentPeriods*ticksPerPeriod; {
		select {
		case <-done:
			return
		case <-ticker.C:
		}
		if current := s.reads.Load(); current%2 == 0 || current != read || s.silenceExpected.Load() {
			read, ticks = current, 0
			continue
		}
		ticks++
		if ticks%ticksPerPeriod == 0 {
			select {
			case pings <- struct{}{}:
			default: // the last one is still being written
			}
		}
	}
	s.silent.Store(true)
	s.Close()
}

// explain returns the error for the end of reading.
func (s *socket) explain(err error) error {
	if s.silent.Load() {
		return fmt.Errorf("%w for %s", ErrSilent, silentPeriods*s.period)
	}
	return endOfReading{err}
}

type endOfReading struct{ cause error }

func (e endOfReading) Error() string { return fmt.Sprintf("the connection ended (%v)", e.cause) }
func (e endOfReading) Unwrap() error { return e.cause }
