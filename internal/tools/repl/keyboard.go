package repl

import (
	"bytes"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/kstar-run/kstar/internal/script/dialect"
)

// What a terminal puts around a paste, while it is asked to.
const pasteStart, pasteEnd, pasteModeOff = "\x1b[200~", "\x1b[201~", "\x1b[?2004l"

const ctrlC, ctrlE = "\x03", "\x05"

// pasteKey is a key that the editor has no use for. It is pressed where a paste of several lines belongs.
const pasteKey = '\x1e'

// A keyboard hands the editor one byte at a time, so that it can take back what has been typed ahead. It turns
// Ctrl-C, which the editor would take for the end of the input, and a paste of several lines into the end of a line.
type keyboard struct {
	from   io.Reader
	unread []byte

	paste     string
	abandoned bool
}

func (k *keyboard) Read(p []byte) (int, error) {
	for len(k.unread) == 0 || k.at(pasteStart) && !bytes.Contains(k.unread, []byte(pasteEnd)) {
		if err := k.fill(); err != nil {
			return 0, err
		}
	}
	switch {
	case k.at(ctrlC):
		k.unread, k.abandoned = []byte(ctrlE+"^C\r"), true
	case k.at(pasteStart):
		text, rest, _ := strings.Cut(string(k.unread[len(pasteStart):]), pasteEnd)
		text = dialect.WithNewlines(text)
		if strings.ContainsAny(text, "\n\t") {
			k.paste, text = text, string(pasteKey)+"\r"
		}
		k.unread = []byte(text + rest)
		return k.Read(p)
	}
	p[0], k.unread = k.unread[0], k.unread[1:]
	return 1, nil
}

func (k *keyboard) fill() error {
	chunk := make([]byte, 4096)
	n, err := k.from.Read(chunk)
	k.unread = append(k.unread, chunk[:n]...)
	return err
}

// peek waits for a key, and leaves it unread.
func (k *keyboard) peek() (key rune, err error) {
	for !utf8.FullRune(k.unread) && err == nil {
		err = k.fill()
	}
	key, _ = utf8.DecodeRune(k.unread)
	return key, err
}

func (k *keyboard) skip() {
	_, size := utf8.DecodeRune(k.unread)
	k.unread = k.unread[size:]
}

func (k *keyboard) at(keys string) bool { return bytes.HasPrefix(k.unread, []byte(keys)) }

// ending returns what has ended the last line, if that was not Enter.
func (k *keyboard) ending() (paste string, err error) {
	if k.abandoned {
		err = errCtrlC
	}
	paste, k.paste, k.abandoned = k.paste, "", false
	return paste, err
}

// forget drops what was typed on the assumption that all would go well.
func (k *keyboard) forget() { k.unread = nil }
