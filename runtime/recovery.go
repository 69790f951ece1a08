package runtime

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/journal"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/script/data"
)

// A Recovery says what a script's lock is to do with the record that an earlier run has left. With the zero value that
// record is a conflict. With any other, a script that takes no lock can change nothing, and fails.
type Recovery string

const (
	// Resume goes on with that run, or starts if there is none.
	Resume Recovery = "resume"
	// RollBack makes only the deferred calls that it has not finished, and succeeds if there are none.
	RollBack Recovery = "roll-back"
	// Restart starts anew, unless it has deferred calls that are yet to run.
	Restart Recovery = "restart"
)

// keepJournal gives the run one that can take a lock.
func (r *execution) keepJournal(entry string, options RunOptions) error {
	settings := journal.Options{
		Recovery: journal.Recovery(options.Recovery), Redo: options.Redo, Skip: options.Skip,
		Accept: options.Accept, Logger: r.logger,
		Script: path.Base(r.program.root.Path), Source: r.program.source,
		Stop: func(cause error) { r.stopMain(stoppedByLock{cause}) },
	}
	if entry != r.program.entry {
		settings.Script += "::" + entry
	}
	r.journal = journal.New(settings)
	return settings.Validate()
}

// source returns the text of the script's own files.
func (p *Program) source() string {
	var texts []string
	for _, name := range slices.Sorted(maps.Keys(p.modules)) {
		if !p.modules[name].InLibrary {
			texts = append(texts, p.modules[name].Text)
		}
	}
	return strings.Join(texts, "\x00")
}

// stoppedByLock is the cause with which the journal stops main.
type stoppedByLock struct{ error }

func (s stoppedByLock) Unwrap() error { return s.error }
func (stoppedByLock) ExitCode() int   { return 1 }

// noteArguments tells the journal what main gets. A default counts as if it had been given. Where the run works is not
// among them, as a later attempt may say that in other words, and finds the record only there.
func (r *execution) noteArguments(params []Param, args []starlark.Tuple, variadic string, words []string) {
	values := map[string]starlark.Value{}
	for _, param := range params {
		values[param.Name] = cmp.Or(param.Default, starlark.Value(starlark.None))
	}
	for _, arg := range args {
		values[data.Str(arg[0])] = arg[1]
	}
	delete(values, "namespace")
	delete(values, "context")
	delete(values, variadic)
	for name, value := range values {
		r.journal.NoteArgument(name, r.fingerprint(value, ofArgument))
	}
	if variadic != "" {
		r.journal.NoteArgument("*"+variadic, strings.Join(words, "\x00"))
	}
}

// A closer is the method close of a watch, a forward or the like. What it ends does not outlast the process, and no
// later attempt has it, so a record does not list its calls.
type closer struct{ starlark.Callable }

// noteDeferred tells the journal of a call. isDue is false if the call is not to be made.
func (t *task) noteDeferred(call *deferredCall) (isDue bool, err error) {
	j := t.run.journal
	if err := j.CheckDefer(t.ctx); err != nil {
		return false, err
	}
	if _, isCloser := call.fn.(closer); isCloser {
		return true, nil
	}
	if err := t.refreshRecord(); err != nil && j.IsCaughtUp() { // a run that is stopped otherwise still needs the call
		return false, err
	}
	parts := withPlace(slices.Concat(starlark.Tuple{call.fn}, call.args, slices.Concat(call.kwargs...)), call.within)
	values := func() string { return t.run.fingerprint(parts, ofDeferredCall) }
	call.noted, isDue, err = j.Defer(t.atSite(), call.fn.Name(), call.onFailure, values)
	return isDue, err
}

// refreshRecord is called where the values of the deferred calls must be on record. That may end a roll-back's main.
func (t *task) refreshRecord() error {
	t.run.refreshJournal()
	if t.ctx.Err() != nil {
		return stoppedBy(t.ctx, nil)
	}
	return nil
}

// refreshJournal looks only once at a list or a dict that many deferred calls share.
func (r *execution) refreshJournal() {
	r.fingerprinted = map[sharedValue]sharedFingerprint{}
	r.journal.Refresh()
	r.fingerprinted = nil
}

// endMain tells the journal how main has ended, and returns the failure that the deferred calls are to see.
func (t *task) endMain(failure *Error) *Error {
	r, cause := t.run, ""
	r.refreshJournal()
	if r.journal.IsCaughtUp() {
		r.rollBack = &Error{err: journal.ErrRollBack}
		failure = r.rollBack
	}
	if failure.isFailure() {
		cause = failure.cause()
	}
	if r.journal.EndMain(cause) {
		_ = t.confirmRecord() // the deferred calls and the release each try again
	}
	return failure
}

// releaseLock ends the journal, and returns the failure with which the run ends.
func (t *task) releaseLock(first *Error) *Error {
	if first == t.run.rollBack {
		first = nil // it has done what was asked
	}
	err := t.block("the release of the lock", run.CallSite{}, func(ctx context.Context) error {
		return t.run.journal.Release(ctx, first.isFailure())
	})
	switch {
	case err == nil:
		return first
	case !first.isFailure():
		return t.failure(err, nil)
	case errors.Is(first, journal.ErrLockLost), fault.Is(err, fault.Invalid),
		errors.Is(err, journal.ErrNotCaughtUp) && errors.Is(first, journal.ErrNotCaughtUp):
		return first // of which this is only a consequence
	case errors.Is(err, journal.ErrLockLost): // which matters more than whatever it has led to
		t.run.logger.ErrorContext(t.ctx, first.Error())
		return t.failure(err, nil)
	}
	t.run.logger.ErrorContext(t.ctx, "at the end of the run: "+err.Error())
	return first
}
