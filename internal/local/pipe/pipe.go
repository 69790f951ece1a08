// Package pipe lets its caller walk away from a read or a write that is blocked, and has a listener
// that needs no socket.
package pipe

import (
	"errors"
	"io"
	"slices"
	"sync"
	"time"
)

// A Reader passes on what another reader yields, from Start until End.
type Reader struct {
	io.Reader
	source io.Reader
	writer *io.PipeWriter
	start  sync.Once
}

// From returns a Reader that does not touch source before Start.
func From(source io.Reader) *Reader {
	reader, writer := io.Pipe()
	return &Reader{Reader: reader, source: source, writer: writer}
}

// Start begins to read the source, on a goroutine that ends when the source does, or when a Read of
// it returns after End.
func (r *Reader) Start() {
	r.start.Do(func() {
		go func() {
			_, err := io.Copy(r.writer, struct{ io.Reader }{r.source}) // a WriteTo may copy it whole
			r.writer.CloseWithError(err)
		}()
	})
}

// End makes any Read, one that is under way too, return io.EOF, unless the source has failed.
func (r *Reader) End() { r.writer.Close() }

// stoppingTimeout is how long a write may take once the work is stopping.
const stoppingTimeout = time.Second

// maxPiece bounds the copy that each write needs.
const maxPiece = 1 << 20

// ErrUnread is the error of a write that was given up.
var ErrUnread = errors.New("nothing is reading the output")

// Writes lets work that is being stopped walk away from an output that no one reads, such as a pipe into a pager.
// It makes one write at a time, and is not safe for concurrent use.
type Writes struct {
	// Stopping is closed when the work is to stop. Until then a write takes as long as it needs.
	Stopping <-chan struct{}

	abandoned <-chan error // of a write that is still blocked, or nil
}

// Write writes p to w. After a write has been given up, each fails at once until that one has returned.
func (ws *Writes) Write(w io.Writer, p []byte) (int, error) {
	if ws.Stopping == nil {
		return w.Write(p)
	}
	if ws.abandoned != nil && len(ws.abandoned) == 0 {
		return 0, ErrUnread
	}
	ws.abandoned = nil
	written := 0
	for piece := range slices.Chunk(p, maxPiece) {
		if err := ws.writePiece(w, piece); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}

func (ws *Writes) writePiece(w io.Writer, p []byte) error {
	done, own := make(chan error, 1), slices.Clone(p) // the write may outlast this call
	go func() {
		_, err := w.Write(own)
		done <- err
	}()
	var expired <-chan time.Time
	for stopping := ws.Stopping; ; {
		select {
		case err := <-done:
			return err
		case <-stopping:
			stopping, expired = nil, time.After(stoppingTimeout)
		case <-expired:
			ws.abandoned = done
			return ErrUnread
		}
	}
}
