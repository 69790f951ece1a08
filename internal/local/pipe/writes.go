package pipe

import (
	"errors"
	"io"
	"slices"
	"time"
)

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
	piece     []byte       // the copy that the latest write has got, as that may outlast its call
}

// Write writes p to w. After a write has been given up, each fails at once until that one has returned.
func (ws *Writes) Write(w io.Writer, p []byte) (int, error) {
	if ws.Stopping == nil {
		return w.Write(p)
	}
	if ws.abandoned != nil {
		select {
		case <-ws.abandoned: //nolint:errcheck // that write has been reported as failed
			ws.abandoned = nil
		default:
			return 0, ErrUnread
		}
	}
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
	ws.piece = append(ws.piece[:0], p...)
	done := make(chan error, 1)
	go func() {
		_, err := w.Write(ws.piece)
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
