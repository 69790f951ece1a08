package lsp

import (
	"regexp"
	"strings"
	"unicode/utf16"

	"go.lsp.dev/protocol"
)

// The protocol counts from 0 and in units of UTF-16. Starlark counts from 1 and in runes, and package editor in bytes.

func units(text string) uint32 {
	return uint32(len(utf16.Encode([]rune(text)))) //nolint:gosec // a script is far smaller
}

// offsetOf takes a position beyond the end of its line to be at that end.
func offsetOf(text string, at protocol.Position) (offset int) {
	for line := range strings.Lines(text) {
		if at.Line > 0 {
			offset, at.Line = offset+len(line), at.Line-1
			continue
		}
		line = strings.TrimRight(line, "\r\n")
		left := int(at.Character)
		for i, r := range line {
			left -= utf16.RuneLen(r)
			if left < 0 {
				return offset + i
			}
		}
		return offset + len(line)
	}
	return offset
}

var firstWord = regexp.MustCompile(`^(\.?[\pL\pN_]+|"[^"]*"|'[^']*'|[^\r]?)`)

// wordAt returns the range of the name or the string at one of Starlark's positions.
func wordAt(lines []string, line, column int) protocol.Range {
	line = min(max(line, 1), len(lines)) - 1
	runes := []rune(lines[line])
	column = min(max(column-1, 0), len(runes))
	start := protocol.Position{Line: uint32(line), Character: units(string(runes[:column]))} //nolint:gosec // as above
	end := start
	end.Character += units(firstWord.FindString(string(runes[column:])))
	return protocol.Range{Start: start, End: end}
}
