// Package journal keeps the record of a run that holds a lock: its steps, what it has remembered, and what it has
// deferred. With that record a later attempt can go on after the run has been killed, or roll it back.
//
// Two rules make the record true whenever the run dies. No change begins until the Lease has the record as it stands,
// which also proves that the lock is still held: see [Journal.Guard]. And whatever makes the record less reassuring,
// such as that a step has begun, is noted before its change, while the opposite is noted afterwards.
//
// The package knows neither Starlark nor Kubernetes. Package runtime tells it what the script does, and package lease
// stores the record.
package journal

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run"
)

// A Recovery says what a run is to do with the record of an earlier one. Package runtime documents each.
type Recovery string

// The recoveries, by the names of their flags. With none, a record stops the run.
const (
	Resume   Recovery = "resume"
	RollBack Recovery = "roll-back"
	Restart  Recovery = "restart"
)

var (
	// ErrRollBack is the cause with which main is stopped once a roll-back needs no more of it.
	ErrRollBack = errors.New("the run is being rolled back")
	// ErrEarlierRun marks the errors with which lock refuses a run because of another.
	ErrEarlierRun = errors.New("another run is in the way")
	// ErrLockLost marks the error of a run whose lock is no longer its own.
	ErrLockLost = errors.New("the lock has been lost")
	// ErrNotCaughtUp marks the errors of an attempt that cannot reach the deferred calls or the steps of an earlier one.
	ErrNotCaughtUp = errors.New("the script has not come again to what the record lists")
)

// Options describe a run.
type Options struct {
	Recovery Recovery
	// Redo and Skip are a person's word on steps, and Accept on the deferred calls at these sites.
	Redo, Skip, Accept []string
	// Script is the script's name, and Source returns any text that changes when the script is edited.
	Script string
	Source func() string
	Logger *slog.Logger
	// Stop ends main with a cause that the script cannot catch. It may be called from any goroutine.
	Stop func(cause error)
}

// Validate refuses choices that contradict each other.
func (o Options) Validate() error {
	if !slices.Contains([]Recovery{"", Resume, RollBack, Restart}, o.Recovery) {
		return fault.New(fault.Invalid, "recovery: got %q, want resume, roll-back or restart", o.Recovery)
	}
	if len(o.Redo)+len(o.Skip) > 0 && o.Recovery != Resume {
		return fault.New(fault.Invalid, "a step can be redone or skipped only in a run that is resumed").
			WithHint("pass --resume with --redo and --skip")
	}
	if len(o.Accept) > 0 && o.Recovery != Resume && o.Recovery != RollBack {
		return fault.New(fault.Invalid, "--accept needs --resume or --roll-back")
	}
	if i := slices.IndexFunc(o.Redo, func(name string) bool { return slices.Contains(o.Skip, name) }); i >= 0 {
		return fault.New(fault.Invalid, "the step %q cannot be both redone and skipped", o.Redo[i])
	}
	return nil
}

// A Lease is where a record is kept, while its run holds the lock.
type Lease interface {
	// Store gives the record that the next write is to have. It does not wait.
	Store(record []byte)
	// Confirm returns once the Lease has the record that was stored last, and is known to be held.
	Confirm(ctx context.Context) error
	// Release gives up the lock. It deletes the Lease, unless the record is to be kept.
	Release(ctx context.Context, keep bool) error
	// Abandon ends the renewals, as the death of the process would. It may be called again, and after Release.
	Abandon()
}

// A Journal belongs to one attempt at a run, and does next to nothing until that calls lock. It is safe for concurrent
// use.
type Journal struct {
	options Options

	mu        sync.Mutex
	arguments map[string]string
	firstAct  string // the first of what must come after lock, if it has happened
	isLocking bool
	watched   *Record // the first with something in it that lock has seen
	name      string
	site      run.CallSite // of the call of lock
	source    string       // a digest
	lease     Lease        // nil until the lock has been taken
	record    *Record
	// inherited is the record with which this attempt goes on, as it was found. It is nil for a first attempt.
	inherited *Record
	// unmatched are the calls of the record that an earlier attempt has deferred, and this one not yet.
	unmatched []*Deferred
	waiting   []*Call     // those that this attempt has deferred, and not begun
	failed    []*Deferred // those that it has made in vain
	steps     map[string]*StepCall
	// lastStep is the last of the record that is being resumed, until this attempt has come to it.
	lastStep *Step

	hasChanged     bool // this attempt may have changed something
	stepHasChanged bool // one of its steps may have
	mainHasEnded   bool
	isCaughtUp     bool // a roll-back has deferred again all that it is to run
	withholds      bool // the attempt has ended too early to make the calls that it has inherited
}

// New returns the journal of a run that has not begun.
func New(options Options) *Journal {
	return &Journal{options: options, arguments: map[string]string{}, steps: map[string]*StepCall{}}
}

type journalKey struct{}

// In returns the context for the run, whose changes the gate then brings before the journal.
func (j *Journal) In(ctx context.Context) context.Context {
	return effect.WithLock(context.WithValue(ctx, journalKey{}, j), j)
}

// Of returns the journal of the run behind ctx, or nil.
func Of(ctx context.Context) *Journal {
	j, _ := ctx.Value(journalKey{}).(*Journal)
	return j
}

// NoteArgument tells of something that a later attempt must have alike. It must come before the lock is taken.
func (j *Journal) NoteArgument(name, value string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.arguments[name] = value
}

// IsLocked reports whether the run has taken its lock.
func (j *Journal) IsLocked() bool { return j.currentLease() != nil }

func (j *Journal) currentLease() Lease {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.lease
}

// IsRollingBack reports whether the script runs only to defer its calls again.
func (j *Journal) IsRollingBack() bool { return j.options.Recovery == RollBack }

// Confirm returns once the Lease has the record as it stands, and is known to be held. That takes no request if the
// record has not changed and renewals succeed, or if the run has no lock.
func (j *Journal) Confirm(ctx context.Context) error {
	if lease := j.currentLease(); lease != nil {
		return lease.Confirm(ctx)
	}
	return nil
}

// Guard implements [effect.Lock].
func (j *Journal) Guard(ctx context.Context, e *effect.Effect, do func(context.Context) error) error {
	at := j.positionIn(ctx)
	if err := j.beginChange(at, e); err != nil {
		return err
	}
	err := j.Confirm(ctx)
	mayHaveHappened := false
	if err == nil {
		err = do(ctx)
		mayHaveHappened = e.MayHaveHappened(err)
	}

	j.mu.Lock()
	defer j.mu.Unlock()
	j.hasChanged = j.hasChanged || mayHaveHappened
	if j.lease == nil {
		return err
	}
	if err == nil && e.Reach == effect.File {
		j.noteFile(at, e.Name, run.From(ctx).Secrets.RedactData(e.Path))
	}
	for step := at.step; step != nil; step = step.outer {
		j.stepHasChanged = j.stepHasChanged || mayHaveHappened
		step.endChange(mayHaveHappened, err)
	}
	return err
}

// beginChange notes what must be in the Lease before a change begins.
func (j *Journal) beginChange(at position, e *effect.Effect) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case j.lease == nil:
		return j.actWithoutLock("a change (" + e.Name + ")")
	case j.IsRollingBack() && at.call == nil:
		return j.refuseInRollBack(at, e)
	}
	if !j.record.SilentSince.IsZero() {
		j.record.SilentSince = time.Time{}
		j.store()
	}
	if err := at.step.beginChange(); err != nil {
		return err
	}
	if at.call != nil {
		at.call.undoSteps()
	}
	return nil
}

// actWithoutLock is told of a change or a defer in a run that has no lock. Most never take one.
func (j *Journal) actWithoutLock(act string) error {
	if j.options.Recovery != "" {
		return fault.New(fault.Invalid, "--%s needs a lock, and the script has come to %s without one",
			j.options.Recovery, act).WithHint("call lock first: only a run that holds one has a record")
	}
	if j.isLocking {
		return fault.New(fault.Invalid, "%s must wait until lock has returned", act)
	}
	if j.firstAct == "" {
		j.firstAct = act
	}
	return nil
}

// store hands the record to the Lease. The caller holds the mutex, as for all methods that are not exported.
func (j *Journal) store() { j.lease.Store(j.record.encode()) }

// storeIfItFits is store for a record that has grown by what. If that is too much, it calls takeBack.
func (j *Journal) storeIfItFits(what string, takeBack func()) error {
	encoded := j.record.encode()
	if len(encoded) > maxSize {
		takeBack()
		return fault.New(fault.Limit, "with %s the record of the lock would have %d bytes, and it may have %d KiB",
			what, len(encoded), maxSize>>10).
			WithHint("keep large data in a file or an object, and have fewer steps and deferred calls")
	}
	j.lease.Store(encoded)
	return nil
}

// checkEntry refuses a step or a value in a run that has no lock, or with a name that a record cannot have.
func (j *Journal) checkEntry(ctx context.Context, name string) error {
	const maxName = 253
	switch {
	case j.lease == nil:
		return fault.New(fault.Invalid, "this run has no lock, and so no record").
			WithHint(`call lock("a-name") first, before any change`)
	case name == "" || len(name) > maxName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return fault.New(fault.Invalid, "name: want one line of text, of 1 to %d bytes", maxName)
	}
	return checkPublic(ctx, name)
}

func checkPublic(ctx context.Context, name string) error {
	if run.From(ctx).Secrets.RedactData(name) != name {
		return fault.New(fault.Invalid, "name: it holds a secret, and anyone who may read the Lease would see that")
	}
	return nil
}
