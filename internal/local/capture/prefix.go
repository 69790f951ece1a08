package capture

import (
	"bytes"
	"io"
)

// maxPrefixedLine is the length at which a line is broken, so that output with no line ends is not held.
const maxPrefixedLine = 1 << 20

// A Prefixer passes on only whole lines, each after a prefix, so that several commands can share one output.
type Prefixer struct {
	To     io.Writer
	Prefix string

	unended []byte
}

func (p *Prefixer) Write(data []byte) (int, error) {
	var lines []byte
	for piece := range bytes.Lines(data) {
		p.unended = append(p.unended, piece...)
		if piece[len(piece)-1] == '\n' || len(p.unended) >= maxPrefixedLine {
			lines = p.endLine(lines)
		}
	}
	if err := p.send(lines); err != nil {
		return 0, err
	}
	return len(data), nil
}

// Flush passes on a last line that has no end, and gives it one.
func (p *Prefixer) Flush() error {
	if len(p.unended) == 0 {
		return nil
	}
	return p.send(p.endLine(nil))
}

func (p *Prefixer) endLine(lines []byte) []byte {
	lines = append(append(lines, p.Prefix...), bytes.TrimSuffix(p.unended, []byte("\n"))...)
	p.unended = p.unended[:0]
	return append(lines, '\n')
}

func (p *Prefixer) send(lines []byte) error {
	if len(lines) == 0 {
		return nil
	}
	_, err := p.To.Write(lines)
	return err
}
