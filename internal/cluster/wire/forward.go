package wire

import (
	"context"
	"errors"
	"io"
	"net/url"
	"slices"
	"time"

	"github.com/moby/spdystream/spdy"
)

// forwardedPort returns the port of a port-forward URL, and "" for an exec URL.
func forwardedPort(u *url.URL) string { return u.Query().Get("ports") }

// answerTimeout is how long a Conn between two forwarded connections may keep kstar waiting. To give it up costs only a
// new one.
const answerTimeout = 2 * time.Second

// Forward joins local to the port of a Conn that was dialled with ?ports=N. It returns nil only if the other side
// ended the connection in good order. The caller must then close the Conn, or keep it if it [Conn.IsReusable].
// After an error it is closed.
func (c *Conn) Forward(ctx context.Context, local io.ReadWriter) error {
	complaint, err := c.carry(ctx, Streams{Stdin: local, Stdout: local, Stderr: io.Discard}, c.IsReusable())
	if len(complaint) > 0 {
		err = errors.New(string(complaint))
	}
	if !errors.Is(err, errFinished) {
		c.Close()
		return err
	}
	if w, ok := c.framing.(*spdyFraming); ok {
		defer c.socket.closeAfter(answerTimeout)()
		c.socket.silenceExpected.Store(false)
		w.retireStreams()
	}
	return nil
}

// IsReusable reports whether a Conn can carry one forwarded connection after another. The upgrade of a WebSocket is
// itself the connection to the port.
func (c *Conn) IsReusable() bool { return c.transport == SPDY }

// Reuse readies a reusable Conn that has been idle for the next call of Forward. Nothing has watched it meanwhile, so
// it has the server accept the new streams before a client's bytes are trusted to them. A ping would not do: it can be
// answered while frames that an earlier connection has left unread hold up those streams.
// After an error the Conn is closed.
func (c *Conn) Reuse(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	spare := context.AfterFunc(ctx, func() { c.socket.Close() })
	err := c.framing.(*spdyFraming).startAndConfirm() //nolint:forcetypeassert // as it is reusable
	if !spare() {
		err = ctx.Err()
	}
	if err != nil {
		c.Close()
	}
	return err
}

// retireStreams lets the server forget the streams of a connection that has ended, and takes IDs for the next.
func (w *spdyFraming) retireStreams() {
	for _, c := range w.streams {
		_ = w.write(&spdy.RstStreamFrame{StreamId: w.id(c), Status: spdy.Cancel}) // Reuse will fail too
	}
	w.firstID = w.id(w.streams[len(w.streams)-1]) + 2
	w.started, w.unfinished = false, slices.Clone(w.streams)
}

// startAndConfirm opens the streams, and waits for the server's reply to each. It sends no data before those.
func (w *spdyFraming) startAndConfirm() error {
	if err := w.start(); err != nil {
		return err
	}
	for replies := 0; replies < len(w.streams); {
		frame, err := w.readFrame()
		if err != nil {
			return err
		}
		var endedStream spdy.StreamId
		switch frame := frame.(type) {
		case *spdy.SynReplyFrame:
			replies++
		case *spdy.PingFrame:
			w.onPing(frame.Id)
		case *spdy.DataFrame:
			endedStream = frame.StreamId
		case *spdy.RstStreamFrame:
			endedStream = frame.StreamId
		case *spdy.GoAwayFrame:
			endedStream = w.firstID
		}
		if endedStream >= w.firstID {
			return errors.New("the server has not accepted the streams")
		}
	}
	w.answered = make(chan uint32, 1) // an answer that is left over says nothing of this connection
	return nil
}

// A webSocketPort has the channels 0, for data in both directions, and 1 for errors. The server's first
// message on each is the port's number.
type webSocketPort struct {
	*webSocketFraming
	socket  *socket
	greeted [2]bool
}

func (w *webSocketPort) next() (channel, []byte, error) {
	for {
		from, data, err := w.webSocketFraming.next()
		switch {
		case err != nil || int(from) >= len(w.greeted):
			return stderrChannel, nil, err
		case w.greeted[from]:
			return []channel{stdoutChannel, statusChannel}[from], data, nil
		}
		w.greeted[from] = true
	}
}

// closeStdin has no way to tell the server, so it waits as long for the rest as a container runtime would.
func (w *webSocketPort) closeStdin() error {
	time.AfterFunc(time.Second, func() { w.socket.Close() })
	return nil
}
