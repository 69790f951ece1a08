// Package fault has kstar's one error type, and the list of the kinds of error.
package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kstar-run/kstar/internal/fault/spell"
	"github.com/kstar-run/kstar/internal/fault/termtext"
)

// The kinds of error. Package core exports them, and says what each means.
const (
	// Mistake is the kind of an error in the script itself, which catch does not catch.
	Mistake     = ""
	Exit        = "exit"
	Lost        = "lost"
	Timeout     = "timeout"
	Canceled    = "canceled"
	NotFound    = "not_found"
	Unavailable = "unavailable"
	Invalid     = "invalid"
	Conflict    = "conflict"
	Forbidden   = "forbidden"
	Failed      = "failed"
	Denied      = "denied"
	Limit       = "limit"
	Script      = "script"
)

// Kinds returns the kinds that a script can catch.
func Kinds() []string {
	return []string{
		Exit, Lost, Timeout, Unavailable, NotFound, Conflict, Invalid, Forbidden, Failed, Denied, Limit, Script,
	}
}

// CheckKind returns a [Mistake] if a script has named a kind that is not one of [Kinds].
func CheckKind(kind string) error {
	kinds := Kinds()
	if slices.Contains(kinds, kind) {
		return nil
	}
	return New(Mistake, "there is no %q%s", kind, spell.Suggest(kind, kinds)).
		WithHint("the kinds are: %s", strings.Join(kinds, ", "))
}

// An Error is an error with a kind, and perhaps a remedy.
type Error struct {
	kind, hint string
	err        error
}

// New returns an error of a kind, formatted as by [fmt.Errorf].
func New(kind, format string, args ...any) *Error {
	return &Error{kind: kind, err: fmt.Errorf(format, args...)}
}

// Wrap is [New] with the kind and the hint of cause, which args should include under %w.
func Wrap(cause error, format string, args ...any) *Error {
	return &Error{kind: KindOf(cause), hint: HintOf(cause), err: fmt.Errorf(format, args...)}
}

// Reword is [New] for an error that wraps cause, but leaves cause's message out of its own.
func Reword(cause error, kind, format string, args ...any) *Error {
	return &Error{kind: kind, err: reworded{fmt.Sprintf(format, args...), cause}}
}

type reworded struct {
	message string
	cause   error
}

func (r reworded) Error() string { return r.message }
func (r reworded) Unwrap() error { return r.cause }

// Interrupted returns the error for a context that has ended, which matches ctx.Err under [errors.Is].
// The format completes "timed out" or "interrupted", as "waiting for web-0" does.
func Interrupted(ctx context.Context, format string, args ...any) *Error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return Reword(ctx.Err(), Timeout, "timed out "+format, args...)
	}
	return Reword(ctx.Err(), Canceled, "interrupted "+format, args...)
}

// WithHint returns a copy of the error that has a remedy, formatted as by [fmt.Sprintf].
func (e *Error) WithHint(format string, args ...any) *Error {
	return &Error{kind: e.kind, hint: fmt.Sprintf(format, args...), err: e.err}
}

// WithKind returns a copy of the error that has another kind.
func (e *Error) WithKind(kind string) *Error { return &Error{kind: kind, hint: e.hint, err: e.err} }

func (e *Error) Error() string { return e.err.Error() }
func (e *Error) Unwrap() error { return e.err }

// Kind returns the error's kind.
func (e *Error) Kind() string { return e.kind }

// Hint returns the remedy, or "".
func (e *Error) Hint() string { return e.hint }

// KindOf returns the kind of the first error in err's chain that has a Kind method.
func KindOf(err error) string {
	var kinded interface{ Kind() string }
	if errors.As(err, &kinded) {
		return kinded.Kind()
	}
	return Mistake
}

// Is reports whether err is an error of one of the kinds.
func Is(err error, kinds ...string) bool { return err != nil && slices.Contains(kinds, KindOf(err)) }

// HintOf returns the remedy of the first error in err's chain that has a Hint method.
func HintOf(err error) string {
	var hinted interface{ Hint() string }
	if errors.As(err, &hinted) {
		return hinted.Hint()
	}
	return ""
}

// Report formats an error and its hint for people to read, with a newline at the end.
// If the error has a Report method, that is used.
func Report(err error) string {
	var reporter interface{ Report() string }
	if errors.As(err, &reporter) {
		return reporter.Report()
	}
	report := Heading(KindOf(err)) + termtext.Indented(err.Error()) + "\n"
	if hint := HintOf(err); hint != "" {
		report += "hint: " + termtext.Indented(hint) + "\n"
	}
	return report
}

// The exit statuses of the kinds that have one of their own, as timeout(1) and ssh have them.
const (
	StatusTimeout = 124
	StatusLost    = 255
)

// ExitStatus returns the status with which a process ends for an error: the code that it carries, or else its kind's.
func ExitStatus(err error) int {
	var coded interface{ ExitCode() int }
	switch {
	case errors.As(err, &coded) && coded.ExitCode() > 0 && coded.ExitCode() <= 255:
		return coded.ExitCode()
	case Is(err, Lost):
		return StatusLost
	case Is(err, Timeout):
		return StatusTimeout
	}
	return 1
}

// Heading returns what begins the report of an error of a kind.
func Heading(kind string) string {
	if kind == Mistake || kind == Script {
		return "error: "
	}
	return "error (" + kind + "): "
}
