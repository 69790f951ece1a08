// Package repl is the prompt of "kstar repl".
package repl

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/runtime"
)

// A Prompt reads statements, and has a console run them.
type Prompt struct {
	Console *runtime.Console
	// Show prints a value, which is not None, and Report an error.
	Show   func(starlark.Value) error
	Report func(error)

	inputs int
}

// Converse serves a person until the end of the input, exit or the end of ctx. Ctrl-C and errors end only the statement.
func (p *Prompt) Converse(ctx context.Context, terminal *Terminal) (status int) {
	terminal.completeWith(p.Console.Globals)
	for ctx.Err() == nil {
		text, err := readStatement(func(continued bool) (string, error) { return terminal.readLine(ctx, continued) })
		if errors.Is(err, errAbandoned) {
			continue
		}
		if err != nil {
			return 0
		}
		statementCtx, release := untilCtrlC(ctx)
		result, err := p.eval(statementCtx, text)
		if release(); err != nil && ctx.Err() == nil {
			p.Report(err)
		}
		if result.Exited {
			return result.ExitCode
		}
	}
	return 0
}

// Replay runs the statements of a pipe or a file. It stops at the first error, as no one is there to see it.
func (p *Prompt) Replay(ctx context.Context, input io.Reader) (status int) {
	lines := bufio.NewReader(input)
	next := func() (string, error) {
		line, err := lines.ReadString('\n')
		if line != "" && errors.Is(err, io.EOF) {
			err = nil
		}
		return strings.TrimRight(line, "\r\n"), err
	}
	for {
		text, readErr := readStatement(func(bool) (string, error) { return await(ctx, next) })
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			if ctx.Err() == nil {
				p.Report(readErr)
			}
			return 1
		}
		result, err := p.eval(ctx, text)
		if err != nil {
			p.Report(err)
		}
		if err != nil || result.Exited || readErr != nil {
			return result.ExitCode
		}
	}
}

func (p *Prompt) eval(ctx context.Context, text string) (runtime.Result, error) {
	if strings.TrimSpace(text) == "" {
		return runtime.Result{}, nil
	}
	p.inputs++
	source := runtime.File(fmt.Sprintf("<input %d>", p.inputs))
	source.Text = strings.NewReader(text)
	result, err := p.Console.Eval(ctx, source)
	if err == nil && result.Value != starlark.None {
		if err = p.Show(result.Value); err != nil {
			result.ExitCode = 1
		}
	}
	return result, err
}

// readStatement reads a line, and more while brackets or a string are open. A block ends with an empty line.
func readStatement(readLine func(continued bool) (string, error)) (text string, err error) {
	// Whether it parses is for the console to say, which has the hints.
	_, _ = new(syntax.FileOptions).ParseCompoundStmt("", func() ([]byte, error) {
		var line string
		if line, err = readLine(text != ""); err != nil {
			return nil, err
		}
		text += line + "\n"
		if strings.TrimSpace(line) == "" {
			line = ""
		}
		return []byte(line + "\n"), nil
	})
	return text, err
}

// await gives up on a read when ctx ends, since one of standard input cannot be interrupted.
func await(ctx context.Context, read func() (string, error)) (string, error) {
	var line string
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return line, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
