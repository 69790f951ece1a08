package watch

import (
	"io"
	"time"
)

// A stallReader reads a watch's answer, and notices a silence in the middle of an event. The server writes each event
// whole, with a line end. nginx passes on only the buffers that are full, and holds the rest until more comes.
type stallReader struct {
	body    io.Reader
	onStall func() // called on another goroutine

	inEvent bool
	resumed time.Time // when the last stall ended, or zero if there was none
}

func (r *stallReader) Read(p []byte) (int, error) {
	var stall *time.Timer
	if r.inEvent {
		stall = time.AfterFunc(heldBack, r.onStall)
	}
	n, err := r.body.Read(p)
	if stall != nil && !stall.Stop() {
		r.resumed = time.Now()
	}
	if n > 0 {
		r.inEvent = p[n-1] != '\n'
	}
	return n, err
}

func (r *stallReader) hasStalled() bool { return !r.resumed.IsZero() }
