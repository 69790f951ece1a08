package wire

import (
	"context"
	"errors"
	"net/url"
	"time"
)

// maxPrefetchAge is how long a prefetched upgrade may wait to be used. Nothing watches it meanwhile, and the
// container runtime gives it up after a while. A command that was then sent over it would count as lost.
const maxPrefetchAge = time.Second

var errNotPrefetched = errors.New("no upgrade has been prefetched for this URL")

// A Prefetched is a SPDY upgrade that was begun before its caller knew that it is wanted. It starts no command.
// A nil one holds nothing.
type Prefetched struct {
	url  string
	done chan struct{} // closed when the rest is set

	conn     *Conn
	err      error
	answered time.Time
}

// Prefetch begins an upgrade for a [Dialer.Dial] that is likely to come. Without SPDY it returns nil,
// because a WebSocket upgrade would start the command.
func (d *Dialer) Prefetch(ctx context.Context, u *url.URL) *Prefetched {
	if !d.beginsWithSPDY(u) {
		return nil
	}
	p := &Prefetched{url: u.String(), done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.conn, p.err = d.dialSPDY(ctx, u)
		p.answered = time.Now()
	}()
	return p
}

// take returns the outcome of the upgrade, at most once, or else errNotPrefetched.
func (p *Prefetched) take(u *url.URL) (*Conn, error) {
	if p == nil {
		return nil, errNotPrefetched
	}
	defer p.Close()
	<-p.done
	if p.url != u.String() || time.Since(p.answered) > maxPrefetchAge {
		return nil, errNotPrefetched
	}
	conn := p.conn
	p.conn = nil
	return conn, p.err
}

// Close waits for the upgrade, and closes its connection unless that has been used.
func (p *Prefetched) Close() {
	if p == nil {
		return
	}
	<-p.done
	if p.conn != nil {
		p.conn.Close()
	}
	p.conn, p.err = nil, errNotPrefetched
}
