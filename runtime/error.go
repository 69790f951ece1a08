package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/journal"
	"github.com/kstar-run/kstar/internal/run/secret"
	"github.com/kstar-run/kstar/internal/script/typing"
)

// Exit statuses, as shells, timeout and ssh use them.
const (
	exitUsage       = 2
	exitInterrupted = 130
)

// An Error is the failure of a script, with its place. It wraps the error that a builtin returned.
type Error struct {
	err     error
	hint    string   // in place of err's
	builtin string   // the one that failed
	items   []string // one for each parallel that it passed, innermost first
	frames  []frame
	// secrets are redacted in what the methods return. A script that catches the error reads err itself.
	secrets *secret.Set
}

// Errorf returns an error for a builtin to return, which a script can catch. kind is one of those that scripts know,
// such as "not_found" or "unavailable". With any other, the error says so and cannot be caught.
func Errorf(kind, format string, args ...any) error {
	failure := fault.New(kind, format, args...)
	if err := fault.CheckKind(kind); err != nil {
		return fault.Wrap(err, "%s; and of the builtin's kind of error: %w", failure.Error(), err)
	}
	return failure
}

// A frame is a place in a script.
type frame struct {
	file         string
	line, column int
	function     string // empty outside any
	text         string // of the line
}

func frameAt(m *typing.File, at syntax.Position) frame {
	return frame{file: m.Path, line: int(at.Line), column: int(at.Col), text: m.Line(int(at.Line))}
}

func (f frame) String() string { return fmt.Sprintf("%s:%d:%d", f.file, f.line, f.column) }

// Error returns one line: the place, if there is one, and the message.
func (e *Error) Error() string {
	if len(e.frames) == 0 {
		return e.message()
	}
	return e.frames[0].String() + ": " + e.message()
}

func (e *Error) message() string {
	text := e.secrets.Redact(e.err.Error())
	if e.builtin != "" && e.builtin != "fail" && e.Kind() != fault.Mistake && !strings.HasPrefix(text, e.builtin+":") {
		return e.builtin + ": " + text
	}
	return text
}

func (e *Error) Unwrap() error { return e.err }

// Kind returns the kind that catch would show, such as "exit" or "lost". It is empty for what
// cannot be caught: a mistake in the script, or the end of the run's context.
func (e *Error) Kind() string { return fault.KindOf(e.err) }

// Hint returns the remedy, or "" if none is known.
func (e *Error) Hint() string { return e.secrets.Redact(e.remedy()) }

func (e *Error) remedy() string { return cmp.Or(e.hint, fault.HintOf(e.err)) }

// Report returns the error for people to read: the message, the script's line, a short backtrace
// and the hint. It ends in a newline.
func (e *Error) Report() string {
	const innermost, outermost, maxLine = 5, 3, 200
	var out strings.Builder
	out.WriteString(fault.Heading(e.Kind()) + termtext.Indented(e.message()) + "\n")
	omitted := len(e.frames) - innermost - outermost
	for i, f := range e.frames {
		if omitted > 1 && i >= innermost && i < innermost+omitted {
			if i == innermost {
				fmt.Fprintf(&out, "  ... %d more calls\n", omitted)
			}
			continue
		}
		out.WriteString("  at " + f.String())
		if f.function != "" {
			out.WriteString(" in " + f.function)
		}
		out.WriteString("\n")
		if text := strings.TrimSpace(e.secrets.Redact(f.text)); i == 0 && text != "" {
			fmt.Fprintf(&out, "    %d | %.*s\n", f.line, maxLine, text)
		}
	}
	for _, item := range e.items[:min(len(e.items), innermost)] {
		out.WriteString("  for " + termtext.Line(e.secrets.Redact(item)) + " of parallel\n")
	}
	if hint := e.Hint(); hint != "" {
		out.WriteString("hint: " + termtext.Indented(hint) + "\n")
	}
	return out.String()
}

// cause returns the kind, or for what has none, and so cannot be caught, a word for what it is.
func (e *Error) cause() string {
	_, exited := e.exit()
	stop, isStopped := errors.AsType[*stopped](e)
	var coded interface{ ExitCode() int }
	switch {
	case exited:
		return fault.Exit
	case errors.Is(e, journal.ErrRollBack):
		return causeRollBack
	case errors.As(e, new(stoppedByLock)):
		return e.Kind()
	case isStopped && stop.ExitCode() == fault.StatusTimeout:
		return causeDeadline
	case isStopped && errors.As(stop.cause, &coded):
		return causeSignal
	case isStopped:
		return fault.Canceled
	}
	return cmp.Or(e.Kind(), causeMistake)
}

const causeSignal, causeDeadline, causeMistake, causeRollBack = "signal", "deadline", "mistake", "roll_back"

// afterChange returns the failure of work that has several parts, and may have changed something. That must not end as
// "unavailable", which says that it is safe to try again.
func (e *Error) afterChange(work string) *Error {
	if e.Kind() != fault.Unavailable {
		return e
	}
	corrected := *e
	corrected.err = fault.New(fault.Lost, "%s has made a change, and could not finish: %w", work, e.err).
		WithHint("look at what it has done before you run it again")
	return &corrected
}

// exit returns the call of exit that e carries, if e is not nil and carries one.
func (e *Error) exit() (*exitRequest, bool) {
	if e == nil {
		return nil, false
	}
	return errors.AsType[*exitRequest](e)
}

// isFailure reports whether e is neither nil nor exit(0).
func (e *Error) isFailure() bool {
	exit, exited := e.exit()
	return e != nil && (!exited || exit.code != 0)
}

// topLevel is the interpreter's name for the code that is in no function.
const topLevel = "<toplevel>"

// failure gives err its place: where the interpreter saw it, or else stack. One that has a place
// already, because it is passing up through catch, parallel or load, keeps it.
func (t *task) failure(err error, stack starlark.CallStack) *Error {
	if placed, ok := errors.AsType[*Error](err); ok {
		return placed
	}
	if evalErr, ok := errors.AsType[*starlark.EvalError](err); ok {
		stack, err = evalErr.CallStack, cmp.Or(evalErr.Unwrap(), err)
	}
	err = t.run.secrets.HideInError(err)
	e := &Error{err: err, secrets: &t.run.secrets}
	for _, caller := range slices.Backward(slices.Concat(t.callers, stack)) {
		m, inScript := t.run.program.modules[caller.Pos.Filename()]
		if !inScript {
			if len(e.frames) == 0 && e.builtin == "" {
				e.builtin = caller.Name
			}
			continue
		}
		f := frameAt(m, caller.Pos)
		if caller.Name != topLevel {
			f.function = caller.Name
		}
		if len(e.frames) == 0 && e.Kind() == fault.Mistake {
			e.hint = cmp.Or(fault.HintOf(err), m.Hint(err.Error(), f.line))
		}
		e.frames = append(e.frames, f)
	}
	return e
}

// stopped is the error of a thread whose context has ended.
type stopped struct {
	cause  error // the context's
	detail error // what the call under way had to say, or nil
}

// stoppedBy returns the error that ends a thread of ctx.
func stoppedBy(ctx context.Context, detail error) error {
	if limit := context.Cause(ctx); fault.KindOf(limit) == fault.Limit {
		return limit
	}
	if inner, ok := errors.AsType[*stopped](detail); ok { // from a function that the call had called
		detail = inner.detail
	}
	repeatsCause := detail != nil && detail.Error() == context.Cause(ctx).Error()
	if repeatsCause || errors.Is(detail, ctx.Err()) && errors.Unwrap(detail) == nil {
		detail = nil // it has nothing to add
	}
	return &stopped{cause: context.Cause(ctx), detail: detail}
}

func (s *stopped) Error() string {
	if s.detail == nil {
		return s.cause.Error()
	}
	return s.cause.Error() + ": " + s.detail.Error()
}

func (s *stopped) Unwrap() error { return s.cause }

func (s *stopped) ExitCode() int {
	var coded interface{ ExitCode() int }
	switch {
	case errors.As(s.cause, &coded):
		return coded.ExitCode()
	case errors.Is(s.cause, context.DeadlineExceeded):
		return fault.StatusTimeout
	}
	return exitInterrupted
}

// An exitRequest unwinds a script that has called exit.
type exitRequest struct {
	code  int
	value starlark.Value
}

func (e *exitRequest) Error() string { return fmt.Sprintf("code %d", e.code) }
