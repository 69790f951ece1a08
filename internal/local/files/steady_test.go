package files

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// A meddler changes a file at its first write.
type meddler struct {
	received bytes.Buffer
	change   func()
}

func (m *meddler) Write(p []byte) (int, error) {
	if m.received.Len() == 0 {
		m.change()
	}
	return m.received.Write(p)
}

func TestAFileThatHasChangedIsNeverSentAtTheSizePromised(t *testing.T) {
	const size = 4 * largestPage
	writeAt := func(offsets ...int64) func(*os.File) {
		return func(file *os.File) {
			for _, offset := range offsets {
				file.WriteAt([]byte("x"), offset)
			}
		}
	}
	for name, test := range map[string]struct {
		change func(*os.File)
		want   error
	}{
		"untouched":           {change: writeAt()},
		"grown":               {change: writeAt(size)},
		"rewritten":           {change: writeAt(0, size-1), want: ErrChanged},
		"rewritten and grown": {change: writeAt(0, size), want: ErrChanged},
		"a byte shorter":      {change: func(file *os.File) { file.Truncate(size - 1) }, want: ErrChanged},
		"its time set back": {want: ErrChanged, change: func(file *os.File) {
			info, _ := file.Stat()
			writeAt(0)(file)
			os.Chtimes(file.Name(), info.ModTime(), info.ModTime())
		}},
	} {
		file, err := os.Create(filepath.Join(t.TempDir(), "file"))
		must(t, err)
		defer file.Close()
		must(t, file.Truncate(size))
		reading, err := BeginReading(file)
		must(t, err)
		to := &meddler{change: func() { test.change(file) }}
		written, err := reading.CopyTo(bounded.Context(t), to)
		if !errors.Is(err, test.want) || written != int64(to.received.Len()) || (written == size) != (err == nil) {
			t.Errorf("%s: got %v after %d bytes, said to be %d", name, err, to.received.Len(), written)
		}
	}
}
