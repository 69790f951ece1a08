// Package pipe lets its caller walk away from a read or a write that is blocked, and has a listener
// that needs no socket.
package pipe

import (
	"io"
	"sync"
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
