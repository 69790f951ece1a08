package wire

import (
	"context"
	"errors"
	"io"
	"net/url"
	"time"
)

// forwardedPort returns the port of a port-forward URL, and "" for an exec URL.
func forwardedPort(u *url.URL) string { return u.Query().Get("ports") }

// Forward joins local to the port of a Conn that was dialled with ?ports=N, and closes the Conn.
// It returns nil only if the other side ended the connection in good order.
func (c *Conn) Forward(ctx context.Context, local io.ReadWriter) error {
	complaint, err := c.carry(ctx, Streams{Stdin: local, Stdout: local, Stderr: io.Discard})
	switch {
	case len(complaint) > 0:
		return errors.New(string(complaint))
	case errors.Is(err, errFinished):
		return nil
	}
	return err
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
