package wire

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kstar-run/kstar/internal/local/pipe"
)

// A channel is one of a command's streams, numbered as the WebSocket protocols number them.
type channel byte

const (
	stdinChannel channel = iota
	stdoutChannel
	stderrChannel
	statusChannel
	resizeChannel
)

const (
	// maxStatus has room for containerd's messages, which repeat the whole command line.
	maxStatus = 8 << 20
	// chunkSize is the most that one frame of stdin carries.
	chunkSize = 32 << 10
	// pipeCapacity is how much stdin a container takes even if its command reads none.
	pipeCapacity = 64 << 10
)

var errFinished = errors.New("the server has finished")

// A framing is how one protocol packs the streams into messages. One goroutine may call next while others write.
type framing interface {
	// start makes the command run, unless the upgrade did.
	start() error
	// next returns the next data in the order that it was sent, valid until the following call.
	// It returns an error when there will be no more: errFinished, unless the connection was broken off.
	next() (channel, []byte, error)
	send(to channel, p []byte) error
	closeStdin() error
	// roundTrip sends one ping, and waits for its answer.
	roundTrip(ctx context.Context) error
	// keepAlive sends a ping for each value from pings, and answers the server's, until ctx ends.
	keepAlive(ctx context.Context, pings <-chan struct{})
	// release frees what the framing holds, once the socket is closed.
	release()
}

// A Conn is the connection of one command, or of one forwarded connection at a time.
type Conn struct {
	// Translated is whether the protocol is WebSocket v5. Its status comes from a translator in
	// the API server or kubelet, which says Success when its own connection is cut.
	Translated bool

	transport Transport
	socket    *socket
	framing   framing
}

// A NoStatusError says that a connection has ended before its command's status came.
type NoStatusError struct {
	Transport Transport
	cause     error
}

func (e NoStatusError) Error() string {
	return fmt.Sprintf("the connection ended before the exit status (%v)", e.cause)
}

func (e NoStatusError) Unwrap() error { return e.cause }

// Streams are a command's standard streams.
type Streams struct {
	// Stdin must be set if, and only if, the URL asked for it. It is sent until it or the command
	// ends. Run does not wait for a Read that is blocked then.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// StdinStaysOpen promises that Stdin does not end before the connection does. See [DialOptions].
	StdinStaysOpen bool
	// Heartbeat promises that the command writes something within every ping period while it has
	// stdin. Without that, stdin that the command is not reading holds up the pings behind it and
	// looks just like a dead connection, so silence is tolerated while much of it is under way.
	Heartbeat bool
	// Terminal must be set if, and only if, the URL asked for one. Stdout then gets both outputs.
	Terminal *Terminal
}

// A Terminal is that of a command. Package core documents its field.
type Terminal struct {
	Resize func(ctx context.Context, send func(width, height uint16))
}

// Close ends the connection. It does not end a command that has started.
func (c *Conn) Close() {
	c.socket.Close()
	c.framing.release()
}

// Run runs the command, closes the connection and returns the server's status, which follows all
// output. After an error the command may have run, and may still be running.
func (c *Conn) Run(ctx context.Context, streams Streams) (*metav1.Status, error) {
	defer c.Close()
	status, err := c.carry(ctx, streams, false)
	var complete metav1.Status
	if json.Unmarshal(status, &complete) == nil && complete.Status != "" {
		return &complete, nil
	}
	if _, ended := errors.AsType[endOfReading](err); ended {
		err = NoStatusError{Transport: c.transport, cause: errors.Unwrap(err)}
	}
	return nil, err
}

// carry serves the streams until there is no more to read. It returns what came on the status channel, unless output
// was lost, and always the reason why it ended. It closes the socket, unless that is to be kept and the server has
// finished in good order.
func (c *Conn) carry(ctx context.Context, streams Streams, keep bool) (status []byte, end error) {
	ctx, cancel := context.WithCancelCause(ctx)
	spareSocket := context.AfterFunc(ctx, func() { c.socket.Close() })
	var helpers sync.WaitGroup
	defer func() {
		if keep && errors.Is(end, errFinished) && spareSocket() {
			defer c.socket.closeAfter(answerTimeout)() // a write may be waiting for a server that reads no more
		}
		cancel(nil)
		helpers.Wait()
	}()

	pings := make(chan struct{}, 1)
	helpers.Go(func() { c.socket.guard(ctx.Done(), pings) })
	if err := c.framing.start(); err != nil {
		return nil, c.socket.explain(err)
	}
	helpers.Go(func() { c.framing.keepAlive(ctx, pings) })
	if terminal := streams.Terminal; terminal != nil && terminal.Resize != nil {
		helpers.Go(func() { terminal.Resize(ctx, c.sendSize) })
	}
	if streams.Stdin != nil {
		helpers.Go(func() {
			if err := c.send(ctx, streams); err != nil {
				cancel(fmt.Errorf("reading stdin: %w", err))
			}
		})
	}
	return c.receive(ctx, streams)
}

func (c *Conn) sendSize(width, height uint16) {
	size := fmt.Appendf(nil, `{"Width":%d,"Height":%d}`+"\n", width, height)
	_ = c.framing.send(resizeChannel, size) // receive sees a cut
}

// send copies stdin to the command and returns only errors of reading it. A failed write means
// that the command or the connection has ended, and receive finds out which.
func (c *Conn) send(ctx context.Context, streams Streams) error {
	stdin := pipe.From(streams.Stdin)
	defer stdin.End()
	defer context.AfterFunc(ctx, stdin.End)()
	stdin.Start()

	chunk := make([]byte, chunkSize)
	for sent := 0; ; {
		n, err := stdin.Read(chunk)
		if ctx.Err() != nil {
			return nil // input that was broken off must not be closed as if it were whole
		}
		if err == io.EOF { //nolint:errorlint // a failure that wraps it is no end
			if c.framing.closeStdin() == nil && c.socket.silenceExpected.Load() && c.framing.roundTrip(ctx) == nil {
				c.socket.silenceExpected.Store(false) // the server has read past all of it
			}
			return nil
		}
		if err != nil {
			return err
		}
		sent += n
		// On a terminal in raw mode, nothing but kstar's giving up could free the user from a dead connection.
		if sent > pipeCapacity && !streams.Heartbeat && streams.Terminal == nil {
			c.socket.silenceExpected.Store(true)
		}
		if c.framing.send(stdinChannel, chunk[:n]) != nil {
			return nil
		}
	}
}

func (c *Conn) receive(ctx context.Context, streams Streams) (status []byte, end error) {
	for {
		from, data, err := c.framing.next()
		if err != nil && ctx.Err() != nil {
			return status, context.Cause(ctx)
		} else if err != nil {
			return status, c.socket.explain(err)
		}
		switch from {
		case stdoutChannel:
			_, err = streams.Stdout.Write(data)
		case stderrChannel:
			_, err = streams.Stderr.Write(data)
		case statusChannel:
			status = append(status, data...)
			if len(status) > maxStatus {
				err = fmt.Errorf("the server's status is longer than %d bytes", maxStatus)
			}
		}
		if err != nil {
			return nil, err
		}
	}
}
