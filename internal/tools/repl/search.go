package repl

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

const ctrlG, ctrlH, ctrlR, backspace = '\x07', '\x08', '\x12', '\x7f'

// search lets the keys that follow Ctrl-R look through the history, newest first, on the line below the prompt.
// Any other key ends it, and is left for the editor. It returns the line that was found, or else the one given.
func (t *Terminal) search(screen io.Writer, line string) string {
	const openLine, showUnwrapped, back = "\n\x1b[A\x1b7\x1b[B", "\r\x1b[K\x1b[?7l%s '%s': %s\x1b[?7h", "\r\x1b[K\x1b8"
	fmt.Fprint(screen, openLine)
	defer fmt.Fprint(screen, back)
	for query, skipped := "", 0; ; {
		matches, found, label := t.history.containing(query), line, "not in the history"
		skipped = min(skipped, max(len(matches)-1, 0))
		if len(matches) > 0 {
			found, label = matches[skipped], "history"
		} else if query == "" {
			label = "history"
		}
		fmt.Fprintf(screen, showUnwrapped, label, query, found)
		key, err := t.keyboard.peek()
		switch {
		case err != nil || key < ' ' && !slices.Contains([]rune{ctrlG, ctrlH, ctrlR}, key):
			return found
		case key == ctrlR:
			skipped++
		case key == backspace || key == ctrlH:
			_, size := utf8.DecodeLastRuneInString(query)
			query, skipped = query[:len(query)-size], 0
		default:
			query, skipped = query+string(key), 0
		}
		t.keyboard.skip()
		if key == ctrlG {
			return line
		}
	}
}

// containing returns each line that has a text once, newest first.
func (h *history) containing(text string) (lines []string) {
	for _, line := range slices.Backward(h.lines) {
		if text != "" && strings.Contains(line, text) && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}
