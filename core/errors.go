package core

import (
	"context"
	"errors"
	"fmt"
)

// The kinds of error. Later releases may add more.
const (
	// KindExit: the command ran, and its code was not 0. It is the kind of every [ExitError].
	KindExit = "exit"
	// KindLost: a command or a write may have happened, and its outcome is unknown.
	KindLost = "lost"
	// KindTimeout: the time passed. The message says whether a command may still be running.
	KindTimeout = "timeout"
	// KindCanceled: the call's context was canceled. The message says the same.
	KindCanceled = "canceled"
	// KindUnavailable: the call started and changed nothing, so it is safe to try again.
	KindUnavailable = "unavailable"
	// KindNotFound: the object, container or kind does not exist.
	KindNotFound = "not_found"
	// KindConflict: the name is taken, or the object has changed.
	KindConflict = "conflict"
	// KindInvalid: the request cannot be carried out as it stands.
	KindInvalid = "invalid"
	// KindForbidden: the server rejected the credentials, or they lack a right.
	KindForbidden = "forbidden"
	// KindFailed: it can no longer succeed.
	KindFailed = "failed"
	// KindDenied: the client's own options refused it, and nothing was done.
	KindDenied = "denied"
	// KindLimit: a stated limit was passed.
	KindLimit = "limit"
)

// An Error is any failure but a command's own.
type Error struct {
	kind, hint string
	err        error
}

func (e *Error) Error() string { return e.err.Error() }

// Unwrap returns the cause, which for an answer of the API server is its StatusError.
func (e *Error) Unwrap() error { return e.err }

// Kind returns one of the Kind constants.
func (e *Error) Kind() string { return e.kind }

// Hint returns the remedy, or "" if none is known.
func (e *Error) Hint() string { return e.hint }

func errorf(kind, format string, args ...any) *Error {
	return &Error{kind: kind, err: fmt.Errorf(format, args...)}
}

func (e *Error) withHint(format string, args ...any) *Error {
	e.hint = fmt.Sprintf(format, args...)
	return e
}

func isKind(err error, kind string) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.kind == kind
}

// interrupted is the error for a context that has ended. It matches ctx.Err under [errors.Is].
func interrupted(ctx context.Context, format string, args ...any) *Error {
	kind, verb := KindCanceled, "interrupted "
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		kind, verb = KindTimeout, "timed out "
	}
	return &Error{kind: kind, err: reworded{verb + fmt.Sprintf(format, args...), ctx.Err()}}
}

// reworded is an error with a message of its own in place of its cause's.
type reworded struct {
	message string
	cause   error
}

func (r reworded) Error() string { return r.message }
func (r reworded) Unwrap() error { return r.cause }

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
