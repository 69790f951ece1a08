package secret

import (
	"io"
	"slices"
	"strings"
)

// A Writer passes on a command's output as [RedactCommand] would return it, however that is split into writes.
// It holds back only an end that more output could turn into a secret.
type Writer struct {
	To      io.Writer
	Secrets *Set

	held string
}

// Write implements [io.Writer].
func (w *Writer) Write(p []byte) (int, error) {
	text := w.held + string(p)
	safe := w.Secrets.settledUpTo(text)
	w.held = text[safe:]
	if err := w.pass(text[:safe]); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Flush passes on what has been held back. It is for the end of the output.
func (w *Writer) Flush() error {
	text := w.held
	w.held = ""
	return w.pass(text)
}

func (w *Writer) pass(text string) error {
	if text == "" {
		return nil
	}
	_, err := io.WriteString(w.To, RedactCommand(text, w.Secrets))
	return err
}

// RedactCutEnd is for a command's output that was cut off. It hides an end that more output could have turned into a
// secret, and leaves the rest to [RedactCommand].
func (s *Set) RedactCutEnd(output string) string {
	if settled := s.settledUpTo(output); len(output)-settled >= minLength {
		return output[:settled] + Placeholder
	}
	return output
}

// settledUpTo returns how much of a text is redacted in the same way whatever follows it.
func (s *Set) settledUpTo(text string) int {
	settled := s.unfinishedFrom(text)
	for _, at := range s.find(text, anyClass, whole) {
		if at.start < settled && settled < at.end {
			settled = at.start
		}
	}
	return settled
}

// unfinishedFrom returns where the longest end of text begins that is the start of a spelling, or else len(text).
func (s *Set) unfinishedFrom(text string) int {
	if s == nil {
		return len(text)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.spellings) == 0 {
		return len(text)
	}
	for i := range len(text) {
		end := text[i:]
		candidates, isStart := s.byStart[end[:min(len(end), minLength)]]
		continues := func(c *spelling) bool { return len(c.text) > len(end) && strings.HasPrefix(c.text, end) }
		if isStart && (len(end) < minLength || slices.ContainsFunc(candidates, continues)) {
			return i
		}
	}
	return len(text)
}
