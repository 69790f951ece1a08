package repl

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/kstar-run/kstar/internal/local/files"
)

const maxHistory = 1000

// A history is the lines that Up brings back.
type history struct {
	lines []string
	path  string // empty if they are not saved
}

func (h *history) Len() int          { return len(h.lines) }
func (h *history) At(age int) string { return h.lines[len(h.lines)-1-age] }

// Add is what the editor calls, for answers and abandoned lines too, so it does nothing.
func (*history) Add(string) {}

// KeepHistory offers the latest lines of a private file, cuts it down to those, and from now on adds to it.
func (t *Terminal) KeepHistory(path string) error {
	h := &t.history
	earlier, err := os.ReadFile(path) //nolint:gosec // the user's own
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return files.Error("read", path, err)
	}
	h.remember(string(earlier))
	h.lines = h.lines[max(0, len(h.lines)-maxHistory):]
	err = files.WriteAtomically(context.Background(), path, func(file *os.File) error {
		_, err := fmt.Fprintln(file, strings.Join(h.lines, "\n"))
		return err
	})
	if err == nil {
		h.path = path
	}
	return err
}

// remember opens the file each time, as another prompt may have replaced it. A failure costs only these lines.
func (h *history) remember(text string) {
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) != "" {
			h.lines = append(h.lines, strings.TrimRight(line, "\r\n"))
		}
	}
	if file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_APPEND, 0); err == nil {
		defer file.Close()
		fmt.Fprintln(file, text)
	}
}
