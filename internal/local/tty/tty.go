// Package tty lends this process's terminal to a remote command, and takes it back as it was.
package tty

import (
	"context"
	"io"
	"math"
	"os"
	"sync"

	"github.com/muesli/cancelreader"
	"golang.org/x/term"
)

// IsTerminal reports whether a file is one.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// Keys returns a reader of standard input that takes nothing more once ctx has ended. A plain Read that is
// blocked cannot be called off, and would take the keys that are meant for whoever reads next.
func Keys(ctx context.Context) (io.Reader, error) {
	keys, err := cancelreader.NewReader(os.Stdin)
	if err != nil {
		return nil, err
	}
	reader := &keyReader{keys: keys}
	context.AfterFunc(ctx, reader.close)
	return reader, nil
}

type keyReader struct {
	keys    cancelreader.CancelReader
	reading sync.Mutex
}

func (r *keyReader) Read(p []byte) (int, error) {
	r.reading.Lock()
	defer r.reading.Unlock()
	return r.keys.Read(p)
}

func (r *keyReader) close() {
	r.keys.Cancel()
	r.reading.Lock() // or the Read could miss that
	defer r.reading.Unlock()
	r.keys.Close()
}

// Lend calls run with the keyboard, which must be standard input. The terminal is in raw mode from the first
// Read, so that Ctrl-C and a login work until the command has started. It has its modes again when run
// returns, or as soon as ctx ends.
func Lend(ctx context.Context, run func(keyboard io.Reader) error) error {
	loan, end := context.WithCancel(ctx)
	defer end()
	keys, err := Keys(loan)
	if err != nil {
		return err
	}
	keyboard := &rawKeyboard{keys: keys}
	defer keyboard.restore()
	defer context.AfterFunc(ctx, keyboard.restore)()
	defer beforeQuit(keyboard.restore)()
	return run(keyboard)
}

type rawKeyboard struct {
	keys io.Reader

	mu       sync.Mutex
	modes    *term.State // as they were; nil until it is raw
	restored bool
}

func (k *rawKeyboard) Read(p []byte) (int, error) {
	if err := k.makeRaw(); err != nil {
		return 0, err
	}
	return k.keys.Read(p)
}

func (k *rawKeyboard) makeRaw() (err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.restored {
		return cancelreader.ErrCanceled
	}
	if k.modes == nil {
		k.modes, err = term.MakeRaw(int(os.Stdin.Fd()))
	}
	return err
}

func (k *rawKeyboard) restore() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.modes != nil && !k.restored {
		_ = term.Restore(int(os.Stdin.Fd()), k.modes) // it fails only for a terminal that has gone
	}
	k.restored = true
}

// Resize calls send with the terminal's size, at once and after each change, until ctx ends.
func Resize(ctx context.Context, send func(width, height uint16)) {
	var last [2]uint16
	for range sizeChecks(ctx) {
		for _, file := range []*os.File{os.Stdout, os.Stdin} { // Windows knows only the size of an output
			width, height, err := term.GetSize(int(file.Fd()))
			if err != nil {
				continue
			}
			size := [2]uint16{uint16(min(width, math.MaxUint16)), uint16(min(height, math.MaxUint16))} //nolint:gosec // they fit
			if size != last {
				last = size
				send(size[0], size[1])
			}
			break
		}
	}
}
