package shell

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const pipeCapacity = 64 << 10

var (
	errBadDescriptor = errors.New("Bad file descriptor") //nolint:staticcheck // the C library's words
	errBrokenPipe    = errors.New("Broken pipe")         //nolint:staticcheck // likewise
)

// A descriptor is something open, which processes share. It closes with the last of them.
type descriptor struct {
	read, write func(context.Context, []byte) (int, error) // nil if it is not open for that
	close       func()                                     // may be nil
	sharers     atomic.Int32                               // beside the first
}

func (d *descriptor) share() *descriptor {
	d.sharers.Add(1)
	return d
}

func (d *descriptor) release() {
	if d.sharers.Add(-1) < 0 && d.close != nil {
		d.close()
	}
}

// A stream is a descriptor in the hands of one process. It fails once that has been killed.
type stream struct {
	process    *process
	descriptor *descriptor // nil if it is closed
}

func (p *process) stream(fd int) stream { return stream{p, p.fds[fd]} }

func (s stream) Read(b []byte) (int, error) {
	if s.descriptor == nil || s.descriptor.read == nil {
		return 0, errBadDescriptor
	}
	if err := s.process.spend(time.Duration(min(len(b), pipeCapacity)) * byteCost); err != nil {
		return 0, err
	}
	return s.descriptor.read(s.process.ctx, b)
}

func (s stream) Write(b []byte) (int, error) {
	if s.descriptor == nil || s.descriptor.write == nil {
		return 0, errBadDescriptor
	}
	if err := s.process.spend(time.Duration(len(b)) * byteCost); err != nil {
		return 0, err
	}
	n, err := s.descriptor.write(s.process.ctx, b)
	if errors.Is(err, errBrokenPipe) {
		s.process.machine.send(sigPIPE, func(p *process) bool { return p == s.process })
	}
	return n, err
}

// outputTo returns a descriptor for a writer outside the container.
func outputTo(w io.Writer, closed func()) *descriptor {
	var mu sync.Mutex
	return &descriptor{close: closed, write: func(_ context.Context, b []byte) (int, error) {
		mu.Lock()
		defer mu.Unlock()
		_, _ = w.Write(b) // a runtime goes on reading a command whose client has gone
		return len(b), nil
	}}
}

// inputFrom returns a descriptor for a reader outside the container, or with nil an empty one.
func inputFrom(r io.Reader, onCut func()) *descriptor {
	if r == nil {
		return nullDevice()
	}
	readEnd, writeEnd := newPipe()
	go func() {
		defer writeEnd.release()
		for chunk := make([]byte, pipeCapacity/2); ; {
			n, err := r.Read(chunk)
			_, _ = writeEnd.write(context.Background(), chunk[:n]) // unread input would block its connection
			if errors.Is(err, ErrInputCut) {
				onCut()
			}
			if err != nil {
				return
			}
		}
	}()
	return readEnd
}

func nullDevice() *descriptor {
	return &descriptor{
		read:  func(context.Context, []byte) (int, error) { return 0, io.EOF },
		write: func(_ context.Context, b []byte) (int, error) { return len(b), nil },
	}
}

func zeroDevice() *descriptor {
	d := nullDevice()
	d.read = func(_ context.Context, b []byte) (int, error) {
		clear(b)
		return len(b), nil
	}
	return d
}

// A pipe differs from io's in that it has a buffer, and that a kill ends a wait for it.
type pipe struct {
	changed                sync.Cond
	buffer                 bytes.Buffer
	readerGone, writerGone bool
}

func newPipe() (readEnd, writeEnd *descriptor) {
	p := &pipe{changed: sync.Cond{L: new(sync.Mutex)}}
	return &descriptor{read: p.read, close: func() { p.change(func() { p.readerGone = true }) }},
		&descriptor{write: p.write, close: func() { p.change(func() { p.writerGone = true }) }}
}

func (p *pipe) change(edit func()) {
	p.changed.L.Lock()
	defer p.changed.L.Unlock()
	edit()
	p.changed.Broadcast()
}

// await waits, within change, until ready holds.
func (p *pipe) await(ctx context.Context, ready func() bool) error {
	if !ready() {
		defer context.AfterFunc(ctx, func() { p.change(func() {}) })()
	}
	for !ready() && ctx.Err() == nil {
		p.changed.Wait()
	}
	return context.Cause(ctx)
}

func (p *pipe) read(ctx context.Context, b []byte) (n int, err error) {
	p.change(func() {
		if err = p.await(ctx, func() bool { return p.buffer.Len() > 0 || p.writerGone }); err == nil {
			n, err = p.buffer.Read(b)
		}
	})
	return n, err
}

func (p *pipe) write(ctx context.Context, b []byte) (n int, err error) {
	for n < len(b) && err == nil {
		p.change(func() {
			err = p.await(ctx, func() bool { return p.buffer.Len() < pipeCapacity || p.readerGone })
			if p.readerGone {
				err = errBrokenPipe
			} else if err == nil {
				written, _ := p.buffer.Write(b[n:min(len(b), n+pipeCapacity-p.buffer.Len())])
				n += written
			}
		})
	}
	return n, err
}
