package sim

import (
	"bufio"
	"context"
	"net"
	"net/http"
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
