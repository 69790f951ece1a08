package testkit

import (
	"context"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
)

// RandomCuts breaks some of a client's connections, each after a random number of bytes.
type RandomCuts struct {
	share float64
	cuts  atomic.Int64

	mu     sync.Mutex
	random *rand.Rand
}

// NewRandomCuts returns cuts that are planned for that share of the connections.
func NewRandomCuts(seed uint64, share float64) *RandomCuts {
	return &RandomCuts{share: share, random: rand.New(rand.NewPCG(seed, 1))} //nolint:gosec // it is to be repeatable
}

// Count returns how many connections have been cut.
func (r *RandomCuts) Count() int { return int(r.cuts.Load()) }

// Dial serves as the Dial of a rest.Config. A cut is as likely between 1 and 2 KiB as between 64 and
// 128 KiB, so that handshakes, requests, output and statuses all get their share.
func (r *RandomCuts) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil || r.random.Float64() >= r.share {
		return conn, err
	}
	if tcp, ok := conn.(*net.TCPConn); ok && r.random.IntN(2) == 0 {
		_ = tcp.SetLinger(0) // the server then gets a reset
	}
	doomed := &doomedConn{Conn: conn, cuts: &r.cuts}
	doomed.room.Store(int64(math.Exp2(10 + 7*r.random.Float64())))
	return doomed, nil
}

// A doomedConn carries so many bytes, in both directions together.
type doomedConn struct {
	net.Conn
	room atomic.Int64
	cuts *atomic.Int64
}

// fit returns how many of n bytes still get through.
func (d *doomedConn) fit(n int) int {
	before := d.room.Add(int64(-n)) + int64(n)
	if before >= 0 && before < int64(n) {
		d.cuts.Add(1)
	}
	return int(max(0, min(before, int64(n))))
}

func (d *doomedConn) Read(p []byte) (int, error) {
	n, err := d.Conn.Read(p)
	if passed := d.fit(n); passed < n {
		d.Close()
		return passed, io.EOF
	}
	return n, err
}

func (d *doomedConn) Write(p []byte) (int, error) {
	passed := d.fit(len(p))
	n, err := d.Conn.Write(p[:passed])
	if passed < len(p) {
		d.Close()
		return n, io.ErrClosedPipe
	}
	return n, err
}
