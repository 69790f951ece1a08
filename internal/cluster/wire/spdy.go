package wire

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/moby/spdystream/spdy"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/portforward"
	"k8s.io/apimachinery/pkg/util/remotecommand"
)

// dialSPDY can risk a spare that has died, as its upgrade starts nothing, and so can be repeated.
func (d *Dialer) dialSPDY(ctx context.Context, u *url.URL) (*Conn, error) {
	if s := d.spares.take(ctx); s != nil {
		conn, err := d.upgradeToSPDY(ctx, u, s)
		if err == nil {
			return conn, nil
		}
		s.close()
		if _, refused := errors.AsType[*Refusal](err); refused {
			return nil, err
		}
	}
	return d.upgradeToSPDY(ctx, u, nil)
}

func (d *Dialer) upgradeToSPDY(ctx context.Context, u *url.URL, over *spare) (*Conn, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, u.String(), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Connection", "Upgrade")
	req.Header.Set("Upgrade", "SPDY/3.1")
	port := forwardedPort(u)
	req.Header.Set("X-Stream-Protocol-Version", remotecommand.StreamProtocolV4Name)
	if port != "" {
		req.Header.Set("X-Stream-Protocol-Version", portforward.PortForwardV1Name)
	}
	upgrade := &upgrade{dialer: d, spare: over}
	if _, err := upgrade.RoundTrip(req); err != nil { //nolint:bodyclose // the body is the socket
		return nil, err
	}

	w := &spdyFraming{
		in:       bufio.NewReaderSize(upgrade.socket, 2*chunkSize),
		out:      bufio.NewWriterSize(upgrade.socket, 2*chunkSize),
		streams:  []channel{statusChannel, stdoutChannel, stderrChannel},
		firstID:  1,
		port:     port,
		pongs:    make(chan uint32, 1),
		answered: make(chan uint32, 1),
		writing:  make(chan struct{}, 1),
	}
	if port != "" || wantsTerminal(u) {
		w.streams = []channel{statusChannel, stdoutChannel}
	}
	w.unfinished = slices.Clone(w.streams)
	if wantsTerminal(u) {
		w.streams = append(w.streams, resizeChannel)
	}
	if wantsStdin(u) {
		w.streams = append(w.streams, stdinChannel)
	}
	w.framer, err = spdy.NewFramer(w.out, w.in)
	if err != nil {
		upgrade.socket.Close()
		return nil, err
	}
	return &Conn{transport: SPDY, socket: upgrade.socket, framing: w}, nil
}

func wantsStdin(u *url.URL) bool { return u.Query().Get("stdin") == "true" }

func wantsTerminal(u *url.URL) bool { return u.Query().Get("tty") == "true" }

// closesStdin reports whether the end of stdin must reach the command. On a terminal that is a key, Ctrl-D.
func closesStdin(u *url.URL) bool { return wantsStdin(u) && !wantsTerminal(u) }

// A spdyFraming reads frames one by one from spdystream's framer. That library's Connection would
// queue them for each stream apart, which lets the status overtake the output, and reports a
// finished stream and a dead socket alike.
type spdyFraming struct {
	framer     *spdy.Framer
	in         *bufio.Reader
	streams    []channel // in the order of their IDs
	firstID    spdy.StreamId
	started    bool
	port       string      // empty for a command
	brokenOff  bool        // a stream was reset before it had finished
	unfinished []channel   // those on which the server may still send
	pongs      chan uint32 // the server's pings, to be answered
	answered   chan uint32 // the answer to roundTrip

	writing chan struct{} // a lock; a wait for a mutex would stop a test's clock
	out     *bufio.Writer
}

var streamTypes = [...]string{
	stdinChannel:  corev1.StreamTypeStdin,
	stdoutChannel: corev1.StreamTypeStdout,
	stderrChannel: corev1.StreamTypeStderr,
	statusChannel: corev1.StreamTypeError,
	resizeChannel: corev1.StreamTypeResize,
}

// id returns a stream's ID. A client's IDs are odd.
func (w *spdyFraming) id(c channel) spdy.StreamId {
	if c == stdinChannel && w.port != "" { // one stream carries both directions
		c = stdoutChannel
	}
	return w.firstID + spdy.StreamId(2*slices.Index(w.streams, c)) //nolint:gosec // at most 6
}

// write sends one frame by itself, since Tailscale's session recorder parses only one for each read.
func (w *spdyFraming) write(frame spdy.Frame) error {
	w.writing <- struct{}{}
	defer func() { <-w.writing }()
	if err := w.framer.WriteFrame(frame); err != nil {
		return err
	}
	return w.out.Flush()
}

func (w *spdyFraming) start() error {
	if w.started {
		return nil
	}
	w.started = true
	for _, c := range w.streams {
		headers := http.Header{corev1.StreamType: {streamTypes[c]}}
		if w.port != "" {
			headers[corev1.PortHeader] = []string{w.port}
			headers[corev1.PortForwardRequestIDHeader] = []string{strconv.Itoa(int(w.firstID) / (2 * len(w.streams)))}
			if c == stdoutChannel {
				headers[corev1.StreamType] = []string{corev1.StreamTypeData}
			}
		}
		if err := w.write(&spdy.SynStreamFrame{StreamId: w.id(c), Headers: headers}); err != nil {
			return err
		}
	}
	return nil
}

func (w *spdyFraming) next() (channel, []byte, error) {
	for len(w.unfinished) > 0 {
		frame, err := w.readFrame()
		if err != nil {
			return 0, nil, err
		}
		switch frame := frame.(type) {
		case *spdy.DataFrame:
			if frame.Flags&spdy.DataFlagFin != 0 {
				w.finish(frame.StreamId)
			}
			i := int(frame.StreamId/2) - int(w.firstID/2)
			if i >= 0 && i < len(w.streams) && len(frame.Data) > 0 {
				return w.streams[i], frame.Data, nil
			}
		case *spdy.RstStreamFrame:
			w.brokenOff = w.finish(frame.StreamId) || w.brokenOff
		case *spdy.GoAwayFrame:
			w.unfinished, w.brokenOff = nil, true
		case *spdy.PingFrame:
			w.onPing(frame.Id)
		}
	}
	if w.brokenOff {
		return 0, nil, io.EOF
	}
	return 0, nil, errFinished
}

// readFrame leaves the content of a data frame in the buffer. The framer would allocate it, and in a large output the
// garbage collector would then take more time than all else.
func (w *spdyFraming) readFrame() (spdy.Frame, error) {
	const headerSize, controlBit = 8, 0x80
	header, err := w.in.Peek(headerSize)
	if err != nil {
		return nil, err
	} else if header[0]&controlBit != 0 {
		return w.framer.ReadFrame()
	}
	frame := &spdy.DataFrame{StreamId: spdy.StreamId(binary.BigEndian.Uint32(header)), Flags: spdy.DataFlags(header[4])}
	size := headerSize + int(binary.BigEndian.Uint32(header[4:])&spdy.MaxDataLength)
	if size > w.in.Size() || frame.StreamId == 0 {
		return w.framer.ReadFrame()
	}
	whole, err := w.in.Peek(size)
	if err != nil {
		return nil, err
	}
	frame.Data = whole[headerSize:]
	_, err = w.in.Discard(size)
	return frame, err
}

// roundTripID is the last odd ping ID, which keepAlive never reaches. A server's are even.
const roundTripID = math.MaxInt32

// onPing hands a ping on. Reading must not wait for an answer to be written.
func (w *spdyFraming) onPing(id uint32) {
	var to chan uint32
	if id%2 == 0 {
		to = w.pongs
	} else if id == roundTripID {
		to = w.answered
	}
	select {
	case to <- id:
	default:
	}
}

func (w *spdyFraming) roundTrip(ctx context.Context) error {
	if err := w.write(&spdy.PingFrame{Id: roundTripID}); err != nil {
		return err
	}
	select {
	case <-w.answered:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *spdyFraming) finish(id spdy.StreamId) (wasOpen bool) {
	before := len(w.unfinished)
	w.unfinished = slices.DeleteFunc(w.unfinished, func(c channel) bool { return w.id(c) == id })
	return len(w.unfinished) < before
}

func (w *spdyFraming) send(to channel, p []byte) error {
	return w.write(&spdy.DataFrame{StreamId: w.id(to), Data: p})
}

func (w *spdyFraming) closeStdin() error {
	return w.write(&spdy.DataFrame{StreamId: w.id(stdinChannel), Flags: spdy.DataFlagFin})
}

func (w *spdyFraming) keepAlive(ctx context.Context, pings <-chan struct{}) {
	for ours := uint32(1); ; ours += 2 {
		id := ours
		select {
		case <-ctx.Done():
			return
		case <-pings:
		case id = <-w.pongs:
		}
		if w.write(&spdy.PingFrame{Id: id}) != nil {
			return
		}
	}
}

func (w *spdyFraming) release() {}
