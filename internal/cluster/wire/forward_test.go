package wire

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/moby/spdystream/spdy"

	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// answerWithLeftovers gives each forwarded connection its number. Around its acceptance of the streams, it goes on
// talking on those of the connection before.
func answerWithLeftovers(conn net.Conn, fromClient *bufio.Reader) {
	framer, _ := spdy.NewFramer(conn, fromClient)
	sendLeftovers := func(streams []spdy.StreamId) {
		for _, id := range streams {
			framer.WriteFrame(&spdy.DataFrame{StreamId: id, Data: []byte("left over"), Flags: spdy.DataFlagFin})
			framer.WriteFrame(&spdy.RstStreamFrame{StreamId: id, Status: spdy.Cancel})
		}
	}
	var earlier []spdy.StreamId
	for number := 1; ; number++ {
		var streams []spdy.StreamId // for errors, and for data
		for len(streams) < 2 {
			frame, err := framer.ReadFrame()
			if err != nil {
				return
			} else if opening, ok := frame.(*spdy.SynStreamFrame); ok {
				sendLeftovers(earlier)
				framer.WriteFrame(&spdy.SynReplyFrame{StreamId: opening.StreamId})
				streams = append(streams, opening.StreamId)
			}
		}
		sendLeftovers(earlier)
		framer.WriteFrame(&spdy.DataFrame{StreamId: streams[1], Data: fmt.Append(nil, number), Flags: spdy.DataFlagFin})
		framer.WriteFrame(&spdy.DataFrame{StreamId: streams[0], Flags: spdy.DataFlagFin})
		earlier = streams
	}
}

func TestNothingOfOneForwardedConnectionReachesTheNext(t *testing.T) {
	dialer, u := serve(t, protocols["spdy"].accept(answerWithLeftovers), time.Minute)
	u.RawQuery = "ports=80"
	conn, err := dialer.Dial(bounded.Context(t), u, DialOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	for _, want := range []string{"1", "2", "3"} {
		var got strings.Builder
		err := conn.Forward(bounded.Context(t), struct {
			io.Reader
			io.Writer
		}{strings.NewReader("request"), &got})
		if err != nil || got.String() != want {
			t.Fatalf("got %q and %v, want %q", &got, err, want)
		}
		if err := conn.Reuse(bounded.Context(t)); err != nil {
			t.Fatal(err)
		}
	}
}
