// Package repl is the prompt of "kstar repl".
package repl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/runtime"
)

// A Prompt reads statements, and has a console run them.
type Prompt struct {
	Console *runtime.Console
	// Runtime is the console's.
	Runtime *runtime.Runtime
	// Show prints a value, which is not None, and Report an error.
	Show   func(starlark.Value) error
	Report func(error)

	inputs int
}

// Converse serves a person until the end of the input, exit or the end of ctx, and then closes the console.
// Ctrl-C and errors end only the statement.
func (p *Prompt) Converse(ctx context.Context, terminal *Terminal) (status int) {
	terminal.complete = p.complete
	for ctx.Err() == nil {
		text, err := terminal.readStatement(ctx)
		var result runtime.Result
		switch {
		case err == nil:
			statementCtx, release := untilCtrlC(ctx)
			result, err = p.eval(statementCtx, text)
			release()
		case errors.Is(err, errCtrlC):
			continue
		case !errors.Is(err, errTooLong):
			return p.finish(ctx, result, nil)
		}
		if err != nil && ctx.Err() == nil {
			terminal.keyboard.forget()
			p.Report(err)
		}
		if result.Exited {
			return p.finish(ctx, result, nil)
		}
	}
	return p.finish(ctx, runtime.Result{}, nil)
}

// Replay runs the statements of a pipe or a file, and then closes the console. It stops at the
// first error, as no one is there to see it.
func (p *Prompt) Replay(ctx context.Context, input io.Reader) (status int) {
	for statements := newPipe(input); ; {
		text, readErr := statements.readStatement(ctx)
		if ctx.Err() != nil {
			return p.finish(ctx, runtime.Result{}, nil)
		}
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return p.finish(ctx, runtime.Result{ExitCode: 1}, readErr)
		}
		if result, err := p.eval(ctx, text); err != nil || result.Exited || readErr != nil {
			return p.finish(ctx, result, err)
		}
	}
}

func (p *Prompt) finish(ctx context.Context, last runtime.Result, failure error) (status int) {
	closed, err := p.Console.Close(ctx, failure)
	if err != nil {
		p.Report(err)
	}
	return cmp.Or(last.ExitCode, closed.ExitCode)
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
		err = p.Show(result.Value)
		if err != nil {
			result.ExitCode = 1
		}
	}
	return result, err
}
