package testrun

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/script/data"
)

const (
	// maxInline is the length up to which a value is shown on one line.
	maxInline = 60
	// A message shows no more of a value than this.
	maxLines, maxLineLength = 60, 300
)

// show returns a value for the end of a message. Text of several lines follows as a block.
func show(value starlark.Value) string {
	if text, ok := value.(starlark.String); ok && strings.Contains(strings.TrimSpace(string(text)), "\n") {
		return "this text:" + block(strings.TrimSuffix(string(text), "\n"), "  | ")
	}
	return clip(value.String())
}

func clip(line string) string {
	if clipped := fmt.Sprintf("%.*s", maxLineLength, line); len(clipped) < len(line) {
		return fmt.Sprintf("%s... (%d bytes more)", clipped, len(line)-len(clipped))
	}
	return line
}

// block returns text with a newline and a margin before each of its first lines.
func block(text, margin string) string {
	var out strings.Builder
	lines := strings.SplitN(text, "\n", maxLines+1)
	for i, line := range lines {
		if i == maxLines {
			line = fmt.Sprintf("... (%d lines more)", strings.Count(line, "\n")+1)
		}
		out.WriteString("\n" + margin + clip(line))
	}
	return out.String()
}

// difference says how two values that are not equal differ.
func difference(got, want starlark.Value) string {
	gotText, wantText := got.String(), want.String()
	switch {
	case got.Type() != want.Type():
		return fmt.Sprintf("got the %s %s, want the %s %s", got.Type(), clip(gotText), want.Type(), clip(wantText))
	case len(gotText) <= maxInline && len(wantText) <= maxInline:
		return fmt.Sprintf("got %s, want %s", gotText, wantText)
	}
	gotLines, wantLines := spread(got), spread(want)
	if strings.Count(gotLines, "\n") > 1 || strings.Count(wantLines, "\n") > 1 {
		const headers = 2
		changes := strings.SplitN(udiff.Unified("want", "got", wantLines, gotLines), "\n", headers+1)
		if len(changes) > headers {
			return "the values differ (- want, + got):" + block(strings.TrimSuffix(changes[headers], "\n"), "  ")
		}
	}
	same := 0
	for same < min(len(gotText), len(wantText)) && gotText[same] == wantText[same] {
		same++
	}
	from, gap := max(same-maxInline/2, 0), ""
	if from > 0 {
		gap = "..."
	}
	return "the values differ:" + block("got:  "+gap+gotText[from:]+"\nwant: "+gap+wantText[from:], "  ")
}

// spread returns a value over many lines, or nothing if it has no such form.
func spread(value starlark.Value) string {
	text, ok := value.(starlark.String)
	if !ok {
		encoded, _ := data.EncodeYAML(value)
		return string(encoded)
	}
	var lines []byte
	for line := range strings.Lines(string(text)) { // quoted, so that white space can be seen
		lines = append(strconv.AppendQuote(lines, line), '\n')
	}
	return string(lines)
}
