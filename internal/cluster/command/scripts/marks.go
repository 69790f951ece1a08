package scripts

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

// These are the texts of the marks that matter to a stream.
const (
	StartMark = "start"
	EndMark   = "end"
	ExitMark  = "exit"
	IdleMark  = "idle"
)

const (
	delimiter   = '\036'
	maxMarkText = 48
	maxPreamble = 4 << 10
)

// Mark returns a mark as a script writes it.
func Mark(token, text string) string { return string(delimiter) + token + text + string(delimiter) }

// A markedStream separates the marks in one stream from the program's bytes, however writes split them.
type markedStream struct {
	prefix []byte // delimiter and token
	to     io.Writer
	onMark func(text string)

	held           []byte // may be the start of a mark
	released       int    // how much of that has been passed on all the same
	err            error  // why the stream takes no more
	preamble       []byte
	started, ended bool
	idle           bool // a shell has said that nothing more will come
}

func newMarkedStream(token string, to io.Writer, onMark func(string)) *markedStream {
	return &markedStream{prefix: append([]byte{delimiter}, token...), to: to, onMark: onMark}
}

func (o *markedStream) whole() bool { return o.started && o.ended }

func (o *markedStream) Write(p []byte) (int, error) {
	if o.err != nil {
		return 0, o.err
	}
	rest := p
	if len(o.held) > 0 {
		rest, o.held = slices.Concat(o.held, p), nil
	}
	for len(rest) > 0 {
		at := o.find(rest)
		if err := o.pass(rest[:at]); err != nil {
			return 0, err
		}
		rest = rest[at:]
		body := rest[min(len(rest), len(o.prefix)):]
		length := bytes.IndexByte(body[:min(len(body), maxMarkText+1)], delimiter)
		switch {
		case length >= 0 && o.released > 0:
			o.err = errMarkReleased
			return 0, o.err
		case length >= 0:
			o.mark(string(body[:length]))
			rest = body[length+1:]
		case len(body) <= maxMarkText:
			o.held, rest = bytes.Clone(rest), nil
		default: // too long to be a mark
			if err := o.pass(o.prefix); err != nil {
				return 0, err
			}
			rest = body
		}
	}
	return len(p), nil
}

// find returns the offset of the first prefix in p, whole or cut off by the end of p, or len(p).
func (o *markedStream) find(p []byte) int {
	if at := bytes.Index(p, o.prefix); at >= 0 {
		return at
	}
	tail := max(0, len(p)-len(o.prefix))
	if at := bytes.LastIndexByte(p[tail:], delimiter); at >= 0 && bytes.HasPrefix(o.prefix, p[tail+at:]) {
		return tail + at
	}
	return len(p)
}

func (o *markedStream) mark(text string) {
	switch text {
	case StartMark:
		o.started = true
	case EndMark:
		o.ended = true
	case IdleMark:
		o.idle = true
	}
	o.onMark(text)
}

func (o *markedStream) pass(p []byte) error {
	skipped := min(len(p), o.released)
	p, o.released = p[skipped:], o.released-skipped
	if len(p) == 0 {
		return nil
	}
	if !o.started {
		o.preamble = append(o.preamble, p[:min(len(p), maxPreamble-len(o.preamble))]...)
		return nil
	}
	_, err := o.to.Write(p)
	return err
}

var errMarkReleased = errors.New("the connection stalled within a mark of kstar's, whose start was taken for output")

// mayHoldOutput reports whether what is held is short enough to be the program's by chance.
func (o *markedStream) mayHoldOutput() bool {
	const byChance = 8
	return o.started && !o.ended && o.released < len(o.held) && len(o.held) <= byChance
}

// release passes on what is held. If that turns out to be the start of a mark, the stream fails.
func (o *markedStream) release() {
	if o.err == nil && o.mayHoldOutput() {
		_, o.err = o.to.Write(o.held[o.released:])
		o.released = len(o.held)
	}
}

// flush settles what is held when the stream is cut. A lone delimiter is as likely the program's
// as ours; with any of the token behind it, it is a mark.
func (o *markedStream) flush() error {
	if o.err != nil || len(o.held) != 1 || o.ended {
		return o.err
	}
	return o.pass(o.held)
}
