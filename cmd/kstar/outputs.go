package main

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"

	"github.com/kstar-run/kstar/internal/local/pipe"
)

// outputs write one at a time, and give up on a file that no one reads once the command is to stop.
type outputs struct {
	mu     sync.Mutex
	writes pipe.Writes
	closed bool
}

func newOutputs(stopping <-chan struct{}) *outputs {
	return &outputs{writes: pipe.Writes{Stopping: stopping}}
}

func (o *outputs) to(file *os.File) io.Writer { return output{outputs: o, file: file} }

// areClosed reports whether err comes from writing to a reader that has gone, as head does. A connection to the
// cluster can fail with the same error.
func (o *outputs) areClosed(err error) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.closed && errors.Is(err, syscall.EPIPE)
}

type output struct {
	*outputs
	file *os.File
}

func (o output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	n, err := o.writes.Write(o.file, p)
	o.closed = o.closed || errors.Is(err, syscall.EPIPE)
	return n, err
}
