package repl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"unicode/utf8"

	"github.com/mitchellh/go-wordwrap"
	"golang.org/x/term"
)

// fullLine is the number of characters at which the editor drops further keys without a word.
const fullLine = 4096

var (
	errCtrlC   = errors.New("stopped by Ctrl-C")
	errTooLong = fmt.Errorf("the line was not taken, as the prompt holds fewer than %d characters: break it up, "+
		"or put it in a file", fullLine)
)

// A Terminal is a line editor on the process's standard input and error. Between lines it is in its usual mode.
//
// It stands on x/term, which lacks Ctrl-C, pastes and a search. reeflective/readline has all three, but draws on
// standard output, which must hold nothing but results.
type Terminal struct {
	keyboard keyboard
	history  history
	// complete returns the words that can end a line, and what comes before them. begun is the statement so far.
	complete func(begun, line string) (head string, words []string)
	begun    string
}

// OpenTerminal takes over Ctrl-C for as long as the process lives.
func OpenTerminal() *Terminal {
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // or one between two statements would end the process
	return &Terminal{keyboard: keyboard{from: os.Stdin}}
}

// Ask returns a line that is typed after the question, and is not for the history. Ctrl-C is an error.
// It waits for the line whether or not ctx ends, as two reads at once would garble the next statement.
func (t *Terminal) Ask(ctx context.Context, question string) (string, error) {
	t.keyboard.forget()
	line, _, err := t.readLine(context.WithoutCancel(ctx), question+" ")
	return line, err
}

// readStatement takes a paste as one, whatever it holds, once Enter has been pressed.
func (t *Terminal) readStatement(ctx context.Context) (text string, err error) {
	var pasted bool
	readLine := func() (line string, err error) {
		prompt := ">>> "
		t.begun = text
		if text != "" {
			prompt = "... "
		}
		line, pasted, err = t.readLine(ctx, prompt)
		if err == nil {
			t.history.remember(line)
			text += line + "\n"
		}
		return line, err
	}
	errPasted := errors.New("it is a paste")
	err = feedStatement(func() (string, error) {
		line, err := readLine()
		if err == nil && pasted {
			err = errPasted
		}
		return line, err
	})
	for errors.Is(err, errPasted) || err == nil && pasted {
		_, err = readLine()
	}
	return text, err
}

// readLine ends a line at a paste of several, and adds those.
func (t *Terminal) readLine(ctx context.Context, prompt string) (line string, pasted bool, err error) {
	input := int(os.Stdin.Fd())
	usual, err := term.MakeRaw(input)
	if err != nil {
		return "", false, err
	}
	defer term.Restore(input, usual) //nolint:errcheck // if the terminal has gone, the next read says so
	editor := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{&t.keyboard, os.Stderr}, prompt)
	if width, height, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 0 {
		_ = editor.SetSize(width, height) // it has drawn nothing yet
	}
	var afterPaste string
	editor.History, editor.AutoCompleteCallback = &t.history, func(line string, cursor int, key rune) (string, int, bool) {
		switch key {
		case '\t':
			line, cursor = t.completeAt(editor, line, cursor)
		case ctrlR:
			line = t.search(os.Stderr, line)
			cursor = len(line)
		case pasteKey:
			line, afterPaste = line[:cursor], line[cursor:]
		default:
			return "", 0, false
		}
		return line, cursor, true
	}
	editor.SetBracketedPasteMode(true)
	defer fmt.Fprint(os.Stderr, pasteModeOff)

	line, err = await(ctx, editor.ReadLine)
	if err != nil {
		fmt.Fprint(os.Stderr, "\r\n")
		return "", false, err
	}
	paste, err := t.keyboard.ending()
	if err == nil && utf8.RuneCountInString(line+afterPaste) >= fullLine {
		return "", false, errTooLong
	}
	paste += afterPaste
	for shown := range strings.Lines(paste) {
		fmt.Fprint(editor, "... "+strings.TrimSuffix(shown, "\n")+"\n")
	}
	return line + paste, paste != "", err
}

// completeAt adds what all the possible words share, or else lists them.
func (t *Terminal) completeAt(screen io.Writer, line string, cursor int) (newLine string, newCursor int) {
	head, words := t.complete(t.begun, line[:cursor])
	if len(words) == 0 {
		return line, cursor
	}
	shared := words[0]
	for !strings.HasPrefix(words[len(words)-1], shared) { // they are sorted
		shared = shared[:len(shared)-1]
	}
	if len(words) > 1 && len(head+shared) == cursor {
		const narrowest = 80
		fmt.Fprintln(screen, wordwrap.WrapString(strings.Join(words, "  "), narrowest))
	}
	return head + shared + line[cursor:], len(head + shared)
}

func untilCtrlC(ctx context.Context) (_ context.Context, release func()) {
	ctx, stop := context.WithCancelCause(ctx)
	pressed, ignore := signal.NotifyContext(ctx, os.Interrupt)
	context.AfterFunc(pressed, func() { stop(errCtrlC) })
	return ctx, func() { stop(nil); ignore() }
}
