package sim

import (
	"bufio"
	"context"
	"net"
	"net/http"
	"sync/atomic"
)

// An upgraded response keeps its connection, so that a fault or the cluster's end can cut it.
type upgraded struct {
	http.ResponseWriter
	cluster *Cluster
	conn    net.Conn // once it is hijacked
	detach  func() bool
}

// Hijack implements [http.Hijacker].
func (u *upgraded) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(u.ResponseWriter).Hijack()
	if err == nil {
		u.conn = conn
		u.detach = context.AfterFunc(u.cluster.lifetime, u.cut)
	}
	return reclosable{conn}, buffered, err
}

// A reclosable hides the error of closing what has been cut, which spdystream would hold a goroutine for.
type reclosable struct{ net.Conn }

func (r reclosable) Close() error {
	r.Conn.Close()
	return nil
}

// An opening response hides its failures to write until the streams are open. If spdystream cannot send
// the reply that opens a stream, every later write to that stream would wait for ever.
type opening struct {
	http.ResponseWriter
	done atomic.Bool
}

// Hijack implements [http.Hijacker].
func (o *opening) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(o.ResponseWriter).Hijack()
	return openingConn{reclosable{conn}, o}, buffered, err
}

type openingConn struct {
	reclosable
	opening *opening
}

func (c openingConn) Write(p []byte) (int, error) {
	if n, err := c.Conn.Write(p); c.opening.done.Load() {
		return n, err
	}
	return len(p), nil
}

func (u *upgraded) cut() { u.conn.Close() }

func (u *upgraded) release() {
	if u.detach != nil {
		u.detach()
	}
}
