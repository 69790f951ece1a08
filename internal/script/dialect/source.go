package dialect

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/kstar-run/kstar/internal/fault"
)

// A Source is a script, and the way to the files that it loads. Package runtime documents its fields.
type Source struct {
	Path string
	Text io.Reader
	Open func(path string) (fs.File, error)
}

// maxSource is the size of the largest file of a script.
const maxSource = 1 << 20

// A memoryReader can be read without moving it.
type memoryReader interface {
	io.ReaderAt
	Size() int64
	Len() int
}

// Read returns the bytes of a file, which text holds unless it is nil.
func (s Source) Read(path string, text io.Reader) (string, error) {
	if text == nil {
		if s.Open == nil {
			return "", fault.New(fault.Denied, "cannot load %s: this script has been given no files", path)
		}
		file, err := s.Open(path)
		if err != nil {
			return "", unreadable(path, err)
		}
		defer file.Close()
		text = file
	}
	if held, inMemory := text.(memoryReader); inMemory {
		text = io.NewSectionReader(held, held.Size()-int64(held.Len()), int64(held.Len()))
	}
	raw, err := io.ReadAll(io.LimitReader(text, maxSource+1))
	if err != nil {
		return "", unreadable(path, err)
	}
	if len(raw) > maxSource {
		return "", fault.New(fault.Limit, "%s is larger than 1 MiB", path).WithHint("split it, and load the parts")
	}
	return string(raw), nil
}

func unreadable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read %s: %w", path, err)
}
