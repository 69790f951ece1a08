package sim

import (
	"bufio"
	"bytes"
	"net"
	"net/http"
	"sync/atomic"
)

// A buffering response gives its connection a send buffer, which those in memory lack. A client of a forward does not
// read while its connection is idle. spdystream holds a mutex while it writes, and a wait for that would stop a test's
// clock.
type buffering struct{ http.ResponseWriter }

// Hijack implements [http.Hijacker].
func (b buffering) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(b.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	const writesHeld = 64
	return &sendBuffer{Conn: conn, held: make(chan struct{}, writesHeld)}, buffered, nil
}

// A sendBuffer makes its writes, and then its closing, in order and in the background. It reports none of their errors.
type sendBuffer struct {
	net.Conn
	held chan struct{}                 // has an item for each write that is under way
	last atomic.Pointer[chan struct{}] // is closed when the latest action is done
}

func (b *sendBuffer) Write(p []byte) (int, error) {
	b.held <- struct{}{}
	own := bytes.Clone(p)
	b.inTurn(func() {
		_, _ = b.Conn.Write(own) // Read fails too
		<-b.held
	})
	return len(p), nil
}

func (b *sendBuffer) Close() error {
	b.inTurn(func() { b.Conn.Close() })
	return nil
}

func (b *sendBuffer) inTurn(action func()) {
	done := make(chan struct{})
	previous := b.last.Swap(&done)
	go func() {
		defer close(done)
		if previous != nil {
			<-*previous
		}
		action()
	}()
}
