package repl

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"strings"

	"github.com/peterh/liner"
	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/files"
)

var (
	errAbandoned = liner.ErrPromptAborted
	errCtrlC     = errors.New("stopped by Ctrl-C")
)

// A Terminal is the line editor on the process's standard input and output. Between lines it is in its usual mode.
type Terminal struct {
	editor         *liner.State
	usual, editing liner.ModeApplier
	history        string // a path, or empty
}

// OpenTerminal takes over Ctrl-C for as long as the process lives.
func OpenTerminal() (*Terminal, error) {
	usual, err := liner.TerminalMode()
	if err != nil {
		return nil, err
	}
	t := &Terminal{editor: liner.NewLiner(), usual: usual}
	t.editor.SetCtrlCAborts(true)
	t.editor.SetMultiLineMode(true)
	t.editor.SetTabCompletionStyle(liner.TabPrints)
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // or one between two statements would end the process
	t.editing, err = liner.TerminalMode()
	return t, errors.Join(err, usual.ApplyMode())
}

// KeepHistory offers the latest lines of a private file, cuts it down to those, and from now on adds to it.
func (t *Terminal) KeepHistory(path string) error {
	earlier, err := os.ReadFile(path) //nolint:gosec // the user's own
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return files.Error("read", path, err)
	}
	for line := range strings.Lines(string(earlier)) {
		t.editor.AppendHistory(strings.TrimRight(line, "\r\n"))
	}
	if err = files.MakeParents(path); err == nil {
		err = files.WriteAtomically(path, func(file *os.File) error {
			_, err := t.editor.WriteHistory(file)
			return err
		})
	}
	if err == nil {
		t.history = path
	}
	return err
}

// Ask returns a line that is no statement, and so not for the history. Ctrl-C is an error.
// It waits for the line whether or not ctx ends, as two reads at once would garble the next statement.
func (t *Terminal) Ask(_ context.Context, question string) (string, error) {
	defer t.edit()()
	line, err := t.editor.Prompt(strings.Join(strings.Fields(question), " ") + " ")
	if errors.Is(err, errAbandoned) {
		err = errCtrlC
	}
	return line, err
}

func (t *Terminal) edit() (done func()) {
	_ = t.editing.ApplyMode() // if the terminal has gone, the read says so
	return func() { _ = t.usual.ApplyMode() }
}

func (t *Terminal) readLine(ctx context.Context, continued bool) (string, error) {
	defer t.edit()()
	line, err := await(ctx, func() (string, error) {
		if continued {
			return t.editor.Prompt("... ")
		}
		return t.editor.Prompt(">>> ")
	})
	if err != nil && !errors.Is(err, errAbandoned) {
		fmt.Println()
	} else if strings.TrimSpace(line) != "" {
		t.remember(line)
	}
	return line, err
}

// remember opens the file for each line, as another prompt may have replaced it. A failure costs only that line.
func (t *Terminal) remember(line string) {
	t.editor.AppendHistory(line)
	if file, err := os.OpenFile(t.history, os.O_WRONLY|os.O_APPEND, 0); err == nil {
		defer file.Close()
		fmt.Fprintln(file, line)
	}
}

func (t *Terminal) completeWith(globals func() starlark.StringDict) {
	t.editor.SetWordCompleter(func(line string, cursor int) (head string, words []string, tail string) {
		typed := []rune(line)
		head, words = complete(string(typed[:cursor]), globals())
		return head, words, string(typed[cursor:])
	})
}

func untilCtrlC(ctx context.Context) (_ context.Context, release func()) {
	ctx, stop := context.WithCancelCause(ctx)
	pressed := make(chan os.Signal, 1)
	signal.Notify(pressed, os.Interrupt)
	go func() {
		defer signal.Stop(pressed)
		select {
		case <-pressed:
			stop(errCtrlC)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { stop(nil) }
}
