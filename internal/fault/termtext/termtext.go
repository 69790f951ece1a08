// Package termtext makes text that may come from a pod safe to show: it can neither control a terminal nor
// pass for a line of kstar's own.
package termtext

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns text on one line. Control characters other than tabs, and bytes that are not UTF-8, are
// written as Go's escapes. A line end at its end is dropped.
func Line(text string) string {
	var shown strings.Builder
	for rest := strings.TrimRight(text, "\r\n"); rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		if r == utf8.RuneError && size == 1 || r != '\t' && IsControl(r) {
			shown.WriteString(strings.Trim(strconv.Quote(rest[:size]), `"`))
		} else {
			shown.WriteString(rest[:size])
		}
		rest = rest[size:]
	}
	return shown.String()
}

// Indented is Line for a message that may have several lines. Each after the first is indented, unless it is already.
func Indented(text string) string {
	lines := strings.Split(strings.TrimRight(text, "\r\n"), "\n")
	for i, line := range lines {
		lines[i] = Line(line)
		if i > 0 && lines[i] != "" && !strings.HasPrefix(line, "  ") {
			lines[i] = "  " + lines[i]
		}
	}
	return strings.Join(lines, "\n")
}

// IsControl reports whether a character moves the cursor, begins an escape sequence or reorders text.
func IsControl(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
}

var colourCodes = regexp.MustCompile("\x1b\\[[0-9;]*[A-Za-z]")

// Excerpt returns about limit bytes from the start of text, to be quoted inside a message. Colour codes are
// dropped, and each run of white space and control characters becomes one space.
func Excerpt(text string, limit int) string {
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	text = colourCodes.ReplaceAllString(strings.ToValidUTF8(text, "\uFFFD"), "")
	isBlank := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }
	return strings.Join(strings.FieldsFunc(text, isBlank), " ")
}

// Detail returns a colon and an excerpt of message, to end a sentence with. For an empty message it returns "".
func Detail(message string) string {
	message = strings.TrimSuffix(Excerpt(message, 400), ".")
	if message != "" {
		return ": " + message
	}
	return ""
}
