package lsp

import (
	"regexp"
	"unicode/utf16"

	"go.lsp.dev/protocol"
)

// The protocol counts from 0 and in units of UTF-16. Starlark counts from 1 and in runes, and package editor in bytes.

func units(text string) uint32 {
	return uint32(len(utf16.Encode([]rune(text)))) //nolint:gosec // a script is far smaller
}

// offsetOf takes a position beyond the end of its line, or of the text, to be at that end.
func (d *document) offsetOf(at protocol.Position) (offset int) {
	if int64(at.Line) >= int64(len(d.lines)) {
		return len(d.Text)
	}
	for _, line := range d.lines[:at.Line] {
		offset += len(line) + 1
	}
	left := int(at.Character) - int(d.bomUnits(at.Line))
	for i, r := range d.lines[at.Line] {
		left -= utf16.RuneLen(r)
		if left < 0 {
			return offset + i
		}
	}
	return offset + len(d.lines[at.Line])
}

// bomUnits is how many units the editor has before a line's text.
func (d *document) bomUnits(line uint32) uint32 {
	if d.hasBOM && line == 0 {
		return 1
	}
	return 0
}

var firstWord = regexp.MustCompile(`^(\.?[\pL\pN_]+|"[^"]*"|'[^']*'|.?)`)

// wordAt returns the range of the name or the string at one of Starlark's positions.
func (d *document) wordAt(line, column int) protocol.Range {
	start := protocol.Position{Line: uint32(min(max(line, 1), len(d.lines)) - 1)} //nolint:gosec // as above
	runes := []rune(d.lines[start.Line])
	column = min(max(column-1, 0), len(runes))
	start.Character = d.bomUnits(start.Line) + units(string(runes[:column]))
	end := start
	end.Character += units(firstWord.FindString(string(runes[column:])))
	return protocol.Range{Start: start, End: end}
}
