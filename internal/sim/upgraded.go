package sim

import (
	"bufio"
	"context"
	"net"
	"net/http"
	"time"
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
	return conn, buffered, err
}

func (u *upgraded) cut() { u.conn.Close() }

func (u *upgraded) release() {
	if u.detach != nil {
		u.detach()
	}
}

// An opening response hides from spdystream that its client has gone, until the streams are open. If that
// library cannot send the reply that opens a stream, every later write to the stream waits for ever.
type opening struct {
	http.ResponseWriter
	done     chan struct{} // to be closed when the streams are open
	patience time.Duration // for a client that has gone before that
}

// Hijack implements [http.Hijacker].
func (o *opening) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(o.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	hiding := &openingConn{Conn: conn, input: buffered.Reader, opened: o.done, patience: o.patience}
	return hiding, bufio.NewReadWriter(bufio.NewReader(hiding), buffered.Writer), nil
}

type openingConn struct {
	net.Conn
	input    *bufio.Reader
	opened   <-chan struct{}
	patience time.Duration
	heard    bool // the client has sent something
}

// Close hides the error of closing what has been cut, which spdystream would hold a goroutine for.
func (c *openingConn) Close() error {
	c.Conn.Close()
	return nil
}

func (c *openingConn) Read(p []byte) (int, error) {
	n, err := c.input.Read(p)
	c.heard = c.heard || n > 0
	if err != nil && c.heard {
		select {
		case <-c.opened:
		case <-time.After(c.patience):
		}
	}
	return n, err
}

func (c *openingConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	select {
	case <-c.opened:
		return n, err
	default:
		return len(p), nil
	}
}
