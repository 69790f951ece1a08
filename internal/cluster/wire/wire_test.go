package wire

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/moby/spdystream/spdy"
	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

const success = `{"status":"Success"}`

// A message is what a server sends on one channel.
type message struct {
	channel channel
	data    string
}

// A protocol lets a test play the server, byte by byte.
type protocol struct {
	upgrade string
	// encode returns the frames for messages, and those that then end the connection in good order.
	encode func(messages ...message) (frames, end []byte)
}

var protocols = map[string]protocol{"spdy": {"SPDY/3.1", encodeSPDY}, "websocket": {"websocket", encodeWebSocket}}

func encodeSPDY(messages ...message) (frames, end []byte) {
	ids := map[channel]spdy.StreamId{statusChannel: 1, stdoutChannel: 3, stderrChannel: 5}
	var out bytes.Buffer
	framer, _ := spdy.NewFramer(&out, nil)
	for _, m := range messages {
		framer.WriteFrame(&spdy.DataFrame{StreamId: ids[m.channel], Data: []byte(m.data)})
	}
	length := out.Len()
	for _, id := range []spdy.StreamId{1, 3, 5} {
		framer.WriteFrame(&spdy.DataFrame{StreamId: id, Flags: spdy.DataFlagFin})
	}
	return out.Bytes()[:length:length], out.Bytes()[length:]
}

// encodeWebSocket is for messages of less than 125 bytes.
func encodeWebSocket(messages ...message) (frames, end []byte) {
	for _, m := range messages {
		frames = append(append(frames, 0x82, byte(len(m.data)+1), byte(m.channel)), m.data...)
	}
	return frames, []byte{0x88, 2, 0x03, 0xe8}
}

// accept returns a handler that refuses every other protocol, and gives the upgraded connection to talk.
func (p protocol) accept(talk func(net.Conn, *bufio.Reader)) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Upgrade") != p.upgrade {
			http.Error(w, "unsupported upgrade", http.StatusForbidden)
			return
		}
		conn, buffered, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		key := sha1.Sum([]byte(req.Header.Get("Sec-WebSocket-Key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
		fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n"+
			"Sec-WebSocket-Accept: %s\r\n\r\n", p.upgrade, base64.StdEncoding.EncodeToString(key[:]))
		talk(conn, buffered.Reader)
	}
}

// sending returns a server's part that sends bytes and hangs up.
func sending(sent ...[]byte) func(net.Conn, *bufio.Reader) {
	return func(conn net.Conn, fromClient *bufio.Reader) {
		conn.Write(slices.Concat(sent...))
		conn.(*net.TCPConn).CloseWrite()
		io.Copy(io.Discard, fromClient)
	}
}

// serve returns a dialer, and an exec URL that handler answers.
func serve(t *testing.T, handler http.HandlerFunc, pingAfter time.Duration) (*Dialer, *url.URL) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	dialer, err := NewDialer(&rest.Config{Dial: new(net.Dialer).DialContext}, Auto, nil, pingAfter)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(dialer.Close)
	return dialer, &url.URL{Scheme: "http", Host: server.Listener.Addr().String(), Path: "/exec"}
}

// run returns "STDOUT|STDERR|STATUS" for a command that handler answers.
func run(t *testing.T, handler http.HandlerFunc, pingAfter time.Duration) (string, error) {
	t.Helper()
	dialer, u := serve(t, handler, pingAfter)
	conn, err := dialer.Dial(bounded.Context(t), u, DialOptions{})
	if err != nil {
		t.Fatal(err)
	}
	var stdout, stderr strings.Builder
	status, err := conn.Run(bounded.Context(t), Streams{Stdout: &stdout, Stderr: &stderr})
	if err != nil {
		return "", err
	}
	return stdout.String() + "|" + stderr.String() + "|" + status.Status, nil
}

func TestACutAtAnyByteBeforeTheEndOfTheStatusIsAnError(t *testing.T) {
	for name, p := range protocols {
		frames, end := p.encode(
			message{stdoutChannel, "one "}, message{stderrChannel, "two"}, message{stdoutChannel, "three"},
			message{statusChannel, success[:9]}, message{statusChannel, success[9:]},
		)
		all := slices.Concat(frames, end)
		for cut := range len(all) + 1 {
			got, err := run(t, p.accept(sending(all[:cut])), time.Minute)
			if whole := cut >= len(frames); whole && got != "one three|two|Success" || !whole && err == nil {
				t.Errorf("%s, cut after %d of %d bytes: got %q, %v", name, cut, len(frames), got, err)
			}
		}
	}
}

func TestAnOrderlyEndWithoutAStatusIsAnError(t *testing.T) {
	for name, p := range protocols {
		for _, status := range []string{"", "{}", "Success", success[:12]} {
			got, err := run(t, p.accept(sending(p.encode(message{statusChannel, status}))), time.Minute)
			if err == nil || !strings.Contains(err.Error(), "before the exit status") {
				t.Errorf("%s, with the status %q: got %q, %v", name, status, got, err)
			}
		}
	}
}

func TestASilentServerIsPingedAndThenGivenUp(t *testing.T) {
	for name, p := range protocols {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			heard := make(chan []byte, 1)
			_, err := run(t, p.accept(func(_ net.Conn, fromClient *bufio.Reader) {
				all, _ := io.ReadAll(fromClient)
				heard <- all
			}), 500*time.Millisecond)
			ping := map[string][]byte{"spdy": {0x80, 3, 0, 6}, "websocket": {0x89}}[name]
			if sent := bounded.Receive(t, "the server to have heard all", heard); !errors.Is(err, ErrSilent) || !bytes.Contains(sent, ping) {
				t.Errorf("got %v, after sending %x", err, sent)
			}
		})
	}
}

func TestSPDYOpensItsStreamsSendsStdinAndAnswersPings(t *testing.T) {
	heard := make(chan []string, 1)
	dialer, u := serve(t, protocols["spdy"].accept(func(conn net.Conn, fromClient *bufio.Reader) {
		framer, _ := spdy.NewFramer(conn, fromClient)
		var frames []string
		for ponged := false; !ponged; {
			frame, err := framer.ReadFrame()
			switch frame := frame.(type) {
			case *spdy.SynStreamFrame:
				frames = append(frames, fmt.Sprint(frame.StreamId, " ", frame.Headers.Get("streamType")))
			case *spdy.DataFrame:
				frames = append(frames, fmt.Sprintf("%d %q %d", frame.StreamId, frame.Data, frame.Flags))
				if frame.Flags == spdy.DataFlagFin {
					framer.WriteFrame(&spdy.PingFrame{Id: 2})
				}
			case *spdy.PingFrame:
				frames, ponged = append(frames, fmt.Sprint("ping ", frame.Id)), true
			}
			ponged = ponged || err != nil
		}
		heard <- frames
		sending(encodeSPDY(message{statusChannel, success}))(conn, fromClient)
	}), time.Minute)
	u.RawQuery = "stdin=true"
	conn, err := dialer.Dial(bounded.Context(t), u, DialOptions{})
	if err == nil {
		_, err = conn.Run(bounded.Context(t), Streams{Stdin: strings.NewReader("in")})
	}
	want := []string{"1 error", "3 stdout", "5 stderr", "7 stdin", `7 "in" 0`, `7 "" 1`, "ping 2"}
	if got := bounded.Receive(t, "the answer to the ping", heard); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

// Over WebSocket the upgrade starts the command, so an answer that may have come after that leaves the outcome open.
func TestWhichRefusalsLeadToWebSocketAndWhichMayHaveStartedTheCommand(t *testing.T) {
	const forbidden = `{"kind":"Status","message":"pods is forbidden"}`
	for _, test := range []struct {
		code           int
		body, asked    string
		mayHaveStarted bool
	}{
		{http.StatusNotFound, `{"kind":"Status","message":"pods \"a\" not found"}`, "SPDY/3.1", false},
		{http.StatusInternalServerError, "container not found", "SPDY/3.1", false},
		{http.StatusForbidden, forbidden, "SPDY/3.1 websocket", false},
		{http.StatusBadRequest, `{"kind":"Status","message":"Upgrade request required"}`, "SPDY/3.1 websocket", false},
		{http.StatusBadGateway, "<html>", "SPDY/3.1 websocket", true},
	} {
		var mu sync.Mutex
		var asked []string
		dialer, u := serve(t, func(w http.ResponseWriter, req *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			asked = append(asked, req.Header.Get("Upgrade"))
			http.Error(w, test.body, test.code)
		}, time.Minute)
		_, err := dialer.Dial(bounded.Context(t), u, DialOptions{})
		mu.Lock()
		if err == nil || strings.Join(asked, " ") != test.asked || errors.Is(err, ErrMayHaveStarted) != test.mayHaveStarted {
			t.Errorf("%d %s: asked for %s, and got %v", test.code, test.body, asked, err)
		}
		mu.Unlock()
	}
}

func TestWhichProtocolsAreAskedForInTwoDials(t *testing.T) {
	const tailnet = "proxy.tail1234.ts.net"
	for _, test := range []struct {
		chosen        Transport
		host, refused string
		code          int
		want          string
	}{
		{Auto, "example.com", "", 0, "SPDY/3.1 SPDY/3.1"},
		{Auto, "example.com", "SPDY/3.1", http.StatusBadGateway, "SPDY/3.1 websocket websocket"},
		{Auto, "example.com", "SPDY/3.1", http.StatusServiceUnavailable, "SPDY/3.1 websocket SPDY/3.1 websocket"},
		{Auto, tailnet, "", 0, "websocket websocket"},
		{Auto, tailnet, "websocket", http.StatusBadRequest, "websocket SPDY/3.1 SPDY/3.1"},
		{Auto, tailnet, "websocket", http.StatusBadGateway, "websocket websocket"}, // the command may have started
		{Auto, "ts.net.example.com", "", 0, "SPDY/3.1 SPDY/3.1"},
		{SPDY, tailnet, "SPDY/3.1", http.StatusBadRequest, "SPDY/3.1 SPDY/3.1"},
		{WebSocket, "example.com", "websocket", http.StatusBadRequest, "websocket websocket"},
	} {
		asked := make(chan string, 4)
		_, u := serve(t, func(w http.ResponseWriter, req *http.Request) {
			asked <- req.Header.Get("Upgrade")
			if req.Header.Get("Upgrade") == test.refused {
				http.Error(w, "not here", test.code)
			} else {
				http.Error(w, `{"kind":"Status","message":"pods \"a\" not found"}`, http.StatusNotFound)
			}
		}, time.Minute)
		address := u.Host
		dialer, err := NewDialer(&rest.Config{
			Proxy: func(*http.Request) (*url.URL, error) { return nil, nil },
			Dial:  func(context.Context, string, string) (net.Conn, error) { return net.Dial("tcp", address) },
		}, test.chosen, nil, time.Minute)
		if err != nil {
			t.Fatal(err)
		}
		u.Host = test.host
		for range 2 {
			dialer.Dial(bounded.Context(t), u, DialOptions{})
		}
		close(asked)
		var got []string
		for protocol := range asked {
			got = append(got, protocol)
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%+v: asked for %q", test, got)
		}
	}
}

func TestOnATailnetSPDYStillComesFirstWhereItAloneWillDo(t *testing.T) {
	dialer := &Dialer{chosen: Auto, refused: new(RefusedTransport)}
	for query, want := range map[string]Transport{"": WebSocket, "stdin=true": SPDY, "ports=80": SPDY} {
		if got := dialer.transportsFor(&url.URL{Host: "a.b.ts.net:443", RawQuery: query}, true)[0]; got != want {
			t.Errorf("got %s for %q, want %s", got, query, want)
		}
	}
}
