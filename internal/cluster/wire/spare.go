package wire

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"
)

// spareLife is short, as nothing would notice that a spare has gone silent.
const spareLife = 3 * time.Second

// A spare is a connection that is dialled before its request is known, which saves that the round trips of TCP and TLS.
type spare struct {
	cancel context.CancelFunc
	expiry *time.Timer

	dialled chan struct{} // closed when the rest is set
	conn    *http.ClientConn
	raw     net.Conn
}

// spareKey leads from the context of a dial to the spare that it is for.
type spareKey struct{}

func (s *spare) close() {
	s.cancel()
	<-s.dialled
	if s.conn != nil {
		s.conn.Close()
	}
}

// spares holds those that have been dialled, and the transport that dials them.
type spares struct {
	fresh *http.Transport

	mu        sync.Mutex
	waiting   []*spare
	lastTaken time.Time
}

func newSpares(fresh *http.Transport) *spares {
	dial := fresh.DialContext
	fresh.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if s, ok := ctx.Value(spareKey{}).(*spare); ok {
			s.raw = conn
		}
		return conn, err
	}
	return &spares{fresh: fresh}
}

// expect dials one. While requests follow each other closely, it stays one ahead of them.
func (p *spares) expect(server *url.URL) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.waiting) == 0 && time.Since(p.lastTaken) < spareLife {
		p.add(server)
	}
	p.add(server)
}

func (p *spares) add(server *url.URL) {
	s := &spare{dialled: make(chan struct{})}
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), spareKey{}, s))
	s.cancel, s.expiry = cancel, time.AfterFunc(spareLife, func() {
		p.mu.Lock()
		p.waiting = slices.DeleteFunc(p.waiting, func(other *spare) bool { return other == s })
		p.mu.Unlock()
		s.close()
	})
	p.waiting = append(p.waiting, s)
	go func() {
		defer close(s.dialled)
		// If this fails, the dial that takes its place will say why.
		s.conn, _ = p.fresh.NewClientConn(ctx, server.Scheme,
			net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "443")))
	}()
}

// take returns the oldest one, once it is dialled, or nil.
func (p *spares) take(ctx context.Context) *spare {
	s := p.pop()
	if s == nil {
		return nil
	}
	defer context.AfterFunc(ctx, s.cancel)()
	<-s.dialled
	if s.conn == nil {
		return nil
	}
	return s
}

func (p *spares) pop() *spare {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.waiting) > 0 {
		s := p.waiting[0]
		p.waiting, p.lastTaken = p.waiting[1:], time.Now()
		if s.expiry.Stop() {
			return s
		}
	}
	return nil
}

func (p *spares) close() {
	for s := p.pop(); s != nil; s = p.pop() {
		s.close()
	}
}
