// Package fault is the error type for what scripts and their builtins raise, outside core.
package fault

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kstar-run/kstar/internal/spell"
	"github.com/kstar-run/kstar/internal/termtext"
)

// The kinds that are raised outside core.
const (
	// Mistake is the kind of an error in the script itself, which catch does not catch.
	Mistake     = ""
	Exit        = "exit"
	Lost        = "lost"
	Timeout     = "timeout"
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

// Kinds returns those that a script can see.
func Kinds() []string {
	return []string{Exit, Lost, Timeout, Unavailable, NotFound, Conflict, Invalid, Forbidden, Failed, Denied, Limit, Script}
}

// CheckKind returns the mistake in naming any other.
func CheckKind(kind string) error {
	kinds := Kinds()
	if slices.Contains(kinds, kind) {
		return nil
	}
	return New(Mistake, "there is no %q%s", kind, spell.Suggest(kind, kinds)).WithHint("the kinds are: %s", strings.Join(kinds, ", "))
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

// WithHint sets the remedy.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.hint = fmt.Sprintf(format, args...)
	return e
}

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

// HintOf returns the remedy of the first error in err's chain that has a Hint method.
func HintOf(err error) string {
	var hinted interface{ Hint() string }
	if errors.As(err, &hinted) {
		return hinted.Hint()
	}
	return ""
}

// Report returns an error for people to read, with its hint, ending in a newline. An error that has
// a Report method words itself.
func Report(err error) string {
	var reporter interface{ Report() string }
	if errors.As(err, &reporter) {
		return reporter.Report()
	}
	report := "error: " + termtext.Indented(err.Error()) + "\n"
	if hint := HintOf(err); hint != "" {
		report += "hint: " + termtext.Indented(hint) + "\n"
	}
	return report
}
