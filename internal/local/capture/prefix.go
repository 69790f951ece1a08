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
		text, hasEnd := bytes.CutSuffix(piece, []byte("\n"))
		p.unended = append(p.unended, text...)
		if hasEnd || len(p.unended) >= maxPrefixedLine {
			lines = append(append(lines, p.Prefix...), p.unended...)
			lines, p.unended = append(lines, '\n'), p.unended[:0]
		}
	}
	if len(lines) > 0 {
		if _, err := p.To.Write(lines); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

// Flush passes on a last line that has no end, and gives it one.
func (p *Prefixer) Flush() (err error) {
	if len(p.unended) > 0 {
		_, err = p.Write([]byte("\n"))
	}
	return err
}
