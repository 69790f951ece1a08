package core

import (
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/fault"
)

// The kinds of error. Later releases may add more.
const (
	// KindExit means that the command ran, and its code was not 0. It is the kind of every [ExitError].
	KindExit = fault.Exit
	// KindLost means that a command or a write may have happened, and its outcome is unknown.
	KindLost = fault.Lost
	// KindTimeout means that the time ran out. The message says whether a command may still be running.
	KindTimeout = fault.Timeout
	// KindCanceled means that the call's context was canceled. The message is as for KindTimeout.
	KindCanceled = fault.Canceled
	// KindUnavailable means that nothing was started or changed, so it is safe to try again.
	KindUnavailable = fault.Unavailable
	// KindNotFound means that the object, container or kind does not exist.
	KindNotFound = fault.NotFound
	// KindConflict means that the name is taken, or the object has changed.
	KindConflict = fault.Conflict
	// KindInvalid means that the request cannot be carried out as it stands.
	KindInvalid = fault.Invalid
	// KindForbidden means that the server rejected the credentials, or they lack a right.
	KindForbidden = fault.Forbidden
	// KindFailed means that the call can no longer succeed.
	KindFailed = fault.Failed
	// KindDenied means that the client's own options refused the call, and nothing was done.
	KindDenied = fault.Denied
	// KindLimit means that a stated limit was passed.
	KindLimit = fault.Limit
)

// These tell two errors of [KindUnavailable] from a server that cannot be reached, under [errors.Is].
var (
	// ErrNoPods means that a workload has no pod yet.
	ErrNoPods = lookup.ErrNoPods
	// ErrNotRunning means that a container does not run, and may later.
	ErrNotRunning = lookup.ErrNotRunning
)

// An Error is any failure but a command's own.
type Error fault.Error

func (e *Error) Error() string { return (*fault.Error)(e).Error() }

// Kind returns one of the Kind constants.
func (e *Error) Kind() string { return (*fault.Error)(e).Kind() }

// Hint returns the remedy, or "" if none is known.
func (e *Error) Hint() string { return (*fault.Error)(e).Hint() }

// Unwrap returns the cause, which for an answer of the API server leads to its StatusError.
func (e *Error) Unwrap() error { return (*fault.Error)(e).Unwrap() }

// public gives an error of the internal packages the type that callers can name.
// Every exported function returns its error through this.
func public(err error) error {
	if internal, ok := err.(*fault.Error); ok { //nolint:errorlint // one that is wrapped has come from the caller's code
		return (*Error)(internal)
	}
	return err
}

// An ExitError reports a command that is known to have ended with a code other than 0.
// As in a shell, a program that is missing is 127, and one that is not executable 126.
type ExitError struct {
	Result *Result

	message, hint string
}

func (e *ExitError) Error() string { return e.message }

// Kind returns [KindExit].
func (e *ExitError) Kind() string { return KindExit }

// Hint returns the remedy, or "" if none is known.
func (e *ExitError) Hint() string { return e.hint }

// ExitCode returns the command's code.
func (e *ExitError) ExitCode() int { return e.Result.ExitCode }
