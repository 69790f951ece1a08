package files

import (
	"bytes"
	"context"
	"errors"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run/clock"
)

// ErrChanged says that a file has changed while it was read, other than by growing. What was read of it may be
// partly old and partly new.
var ErrChanged error = fault.New(fault.Unavailable, "the file changed while it was read")

// Reread calls read again, a few times, while that fails with [ErrChanged]. what names the file for the last error.
func Reread(ctx context.Context, what string, read func() error) error {
	const attempts, firstPause = 5, 50 * time.Millisecond
	for attempt := 1; ; attempt++ {
		err := read()
		switch {
		case !errors.Is(err, ErrChanged):
			return err
		case attempt == attempts:
			return fault.New(fault.Unavailable, "%s changed each of the %d times that it was read, and nothing was kept",
				what, attempts).WithHint("stop what writes to it, or have that make a snapshot, and copy the snapshot")
		case clock.Sleep(ctx, firstPause<<(attempt-1)) != nil:
			return fault.Interrupted(ctx, "before %s, which had changed, was read again", what)
		}
	}
}

const (
	// largestPage is the most that a file in /proc or /sys states as its size, whatever it holds.
	largestPage = 64 << 10
	// maxUnsized is how much of such a file is held in memory.
	maxUnsized = 256 << 20
)

// A Reading is one attempt to copy a regular file that others may be writing.
type Reading struct {
	// Info is the file's as the reading began, with the mode for its copy. Size is the true number of bytes that it had.
	Info fs.FileInfo
	Size int64

	file    *os.File
	content []byte // of a small file, which is read at once
}

// BeginReading finds out the size of a file.
func BeginReading(file *os.File) (*Reading, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, Error("read", file.Name(), err)
	}
	reading := &Reading{Info: withUnixMode(info, file, onWindows), Size: info.Size(), file: file}
	if info.Size() > largestPage {
		return reading, nil
	}
	content, err := io.ReadAll(io.NewSectionReader(file, 0, maxUnsized+1))
	if err != nil {
		return nil, Error("read", file.Name(), err)
	}
	after, err := file.Stat()
	switch {
	case err != nil:
		return nil, Error("read", file.Name(), err)
	case after.Size() != info.Size() || !after.ModTime().Equal(info.ModTime()):
		// It is being written, so it needs the checks of a large file.
		reading.Info, reading.Size = withUnixMode(after, file, onWindows), after.Size()
	case len(content) > maxUnsized:
		return nil, fault.New(fault.Limit, "%s states no size, and holds more than 256 MiB", file.Name()).
			WithHint("stream it to a command, as stdin")
	default:
		reading.Size, reading.content = int64(len(content)), content
	}
	return reading, nil
}

// CopyTo writes Size bytes, which the file has held all at one time. If it fails, as with [ErrChanged], it has written
// fewer, so that their receiver can tell too.
func (r *Reading) CopyTo(ctx context.Context, to io.Writer) (written int64, err error) {
	if r.content != nil || r.Size == 0 {
		return io.Copy(to, struct{ io.Reader }{bytes.NewReader(r.content)}) // in pieces, as a frame's size is limited
	}
	var sent maphash.Hash
	var last bytes.Buffer
	first := io.TeeReader(io.NewSectionReader(r.file, 0, r.Size), &sent)
	written, err = io.CopyN(to, first, r.Size-1)
	if err == nil {
		_, err = io.CopyN(&last, first, 1)
	}
	if err == nil {
		err = r.compare(ctx, &sent)
	}
	switch {
	case errors.Is(err, io.EOF):
		return written, ErrChanged
	case err != nil:
		return written, Error("read", r.file.Name(), err)
	}
	n, err := last.WriteTo(to)
	return written + n, err
}

// compare reads the file again, as its times need not show a change: they can be set back, and a write to mapped
// memory may leave them as they are.
func (r *Reading) compare(ctx context.Context, sent *maphash.Hash) error {
	info, err := r.file.Stat()
	if err != nil {
		return err
	}
	if info.Size() <= r.Size && !info.ModTime().Equal(r.Info.ModTime()) {
		return ErrChanged
	}
	var present maphash.Hash
	present.SetSeed(sent.Seed())
	const portion = 16 << 20
	second := io.NewSectionReader(r.file, 0, r.Size)
	for left := r.Size; left > 0; left -= portion {
		if ctx.Err() != nil {
			return fault.Interrupted(ctx, "reading %s", r.file.Name())
		}
		if _, err := io.CopyN(&present, second, min(left, portion)); err != nil {
			return err
		}
	}
	if present.Sum64() != sent.Sum64() {
		return ErrChanged
	}
	return nil
}
