package wire

import (
	"bytes"
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/coder/websocket"
	"k8s.io/apimachinery/pkg/util/remotecommand"
)

// maxMessage is far above the 32 KiB that Kubernetes' servers send at a time.
const maxMessage = 16 << 20

// dialWebSocket offers v4, whose status is the runtime's, unless the command's stdin must be closed,
// which only v5 can do. It never offers both, as the API server would pick v5.
func (d *Dialer) dialWebSocket(ctx context.Context, u *url.URL, v5 bool) (*Conn, error) {
	protocol := remotecommand.StreamProtocolV4Name
	if v5 {
		protocol = remotecommand.StreamProtocolV5Name
	}
	upgrade := &upgrade{dialer: d}
	conn, _, err := websocket.Dial(ctx, u.String(), &websocket.DialOptions{ //nolint:bodyclose // the body is the socket
		HTTPClient:   &http.Client{Transport: upgrade},
		Subprotocols: []string{protocol},
	})
	if err != nil {
		return nil, upgrade.startingFailure(err)
	}
	conn.SetReadLimit(maxMessage)
	w := &webSocketFraming{conn: conn, pongWait: d.pingAfter, v5: v5}
	c := &Conn{Translated: v5, transport: WebSocket, socket: upgrade.socket, framing: w}
	if forwardedPort(u) != "" {
		c.framing = &webSocketPort{webSocketFraming: w, socket: upgrade.socket}
	}
	return c, nil
}

// A webSocketFraming carries one chunk in each message, after a byte that names its channel.
// Its reads and writes take no context, because closing the socket ends them.
type webSocketFraming struct {
	conn     *websocket.Conn
	pongWait time.Duration
	v5       bool
	message  bytes.Buffer
}

func (w *webSocketFraming) start() error { return nil }

func (w *webSocketFraming) next() (channel, []byte, error) {
	for {
		_, reader, err := w.conn.Reader(context.Background())
		if websocket.CloseStatus(err) == websocket.StatusNormalClosure {
			return 0, nil, errFinished
		} else if err != nil {
			return 0, nil, err
		}
		w.message.Reset()
		if _, err := w.message.ReadFrom(reader); err != nil {
			return 0, nil, err
		}
		if message := w.message.Bytes(); len(message) > 1 {
			return channel(message[0]), message[1:], nil
		}
	}
}

func (w *webSocketFraming) send(to channel, p []byte) error {
	return w.conn.Write(context.Background(), websocket.MessageBinary, append([]byte{byte(to)}, p...))
}

func (w *webSocketFraming) closeStdin() error {
	if !w.v5 {
		return nil
	}
	return w.send(remotecommand.StreamClose, []byte{byte(stdinChannel)})
}

func (w *webSocketFraming) roundTrip(ctx context.Context) error { return w.conn.Ping(ctx) }

func (w *webSocketFraming) keepAlive(ctx context.Context, pings <-chan struct{}) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-pings:
			pingCtx, cancel := context.WithTimeout(ctx, w.pongWait)
			_ = w.conn.Ping(pingCtx) // the socket sees the answer, or the lack of one
			cancel()
		}
	}
}

func (w *webSocketFraming) release() { _ = w.conn.CloseNow() }
