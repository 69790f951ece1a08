package runtime

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/journal"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/run/secret"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/script/typing"
)

const (
	defaultGrace = 30 * time.Second
	// unwindGrace is how long a script may take to notice the end of its context, and to kill the commands that it can.
	unwindGrace = 5 * time.Second
)

// RunOptions configure one run. The zero value discards all output.
type RunOptions struct {
	// Entry is one of [Program.Functions], to be called in the place of main.
	Entry string
	// Args are main's arguments by name: booleans, numbers, strings, times, durations, slices and
	// string-keyed maps of those, or Starlark values. A json.Number is a number, and a whole float
	// becomes an int where the parameter's default is one. [ArgsFromJSON] makes them from a request's body.
	//
	// The parameters namespace, context and read_only, or their defaults, also apply to the run's calls, as they
	// do on the command line. They never allow what the host has not granted.
	Args map[string]any
	// Words are what main's *args gets.
	Words []string
	// Stdout gets what print writes. Both get what commands echo. They are never written at once.
	// If Stdout is the process's standard error, it shows no secret, as a log does not.
	// Once the run's context has ended, a Write that blocks for a second is not waited for.
	Stdout, Stderr io.Writer
	// Logger gets the log module's lines, and a notice during each long wait.
	Logger *slog.Logger
	// Watched is whether someone reads the log as it is written. Then log.progress is at the info level, and not at debug.
	Watched bool
	// ID is the run's invocation in the audit log. Empty means a random one.
	ID string
	// Confirm answers confirm, one question at a time, and must return when ctx ends. If nil, that is denied.
	Confirm func(ctx context.Context, prompt string) (bool, error)
	// Grace is how long the deferred calls may take together once the run's context has ended. Zero means 30 seconds.
	Grace time.Duration
	// Recovery is what --resume, --roll-back and --restart are on the command line. Redo, Skip and Accept are the flags of
	// those names.
	Recovery           Recovery
	Redo, Skip, Accept []string
}

// A Result is how a run ended.
type Result struct {
	// Value is what main returned or exit was given, and otherwise None.
	Value starlark.Value
	// ExitCode is the status that a command line should end with, after an error too.
	ExitCode int
	// Exited is whether the script ended by calling exit.
	Exited bool
}

// JSON returns the run's value as "kstar run -o json" prints it, on one line. A value that has no JSON, such as a
// function or a secret, is an error.
func (r Result) JSON() ([]byte, error) {
	if r.Value == nil {
		return []byte("null"), nil
	}
	return data.EncodeJSON(r.Value, "")
}

// An execution is the interpreter's side of one run of a program.
type execution struct {
	runtime        *Runtime
	program        *Program
	output         outputs
	stdout, stderr io.Writer
	logger         *slog.Logger
	progressLevel  slog.Level
	confirm        func(context.Context, string) (bool, error)
	asking         chan struct{} // a lock around confirm
	waits          waits
	hasDeferred    atomic.Bool
	grace          time.Duration
	graceEnds      atomic.Pointer[time.Time] // nil until the grace has begun
	secrets        secret.Set
	state          *run.State
	journal        *journal.Journal
	stopMain       context.CancelCauseFunc // for the journal, from any goroutine
	rollBack       *Error                  // the failure with which a roll-back has ended main, or nil

	// interpreter is held by the one task that is running Starlark code, and guards the rest.
	interpreter     sync.Mutex
	current         *task
	atPrompt        bool                    // Ctrl-C ends the statement that is running, deferred calls of its scopes too
	stop            context.CancelCauseFunc // of the phase under way: the script, or its deferred calls
	steps           uint64
	threads         int
	loaded          map[*typing.File]starlark.StringDict
	deferred        scope
	cleanups        []func()
	functionSources map[syntax.Position]functionSource
	patterns        map[[3]string]pattern
	// fingerprinted is nil except during [execution.refreshJournal], when no value can change.
	fingerprinted map[sharedValue]sharedFingerprint
}

// Run runs the program's top level, then its main if it has one, then its deferred calls.
// Each run starts from new globals. An error is always an [*Error]; exit is not one.
//
// When ctx ends the script is stopped, and its deferred calls get [RunOptions.Grace]. The few
// library functions that cannot be interrupted, such as max of a huge range, are then left behind.
func (rt *Runtime) Run(ctx context.Context, program *Program, options RunOptions) (Result, error) {
	entry := cmp.Or(options.Entry, program.entry)
	r := rt.newRun(program, options)
	args, err := program.bind(entry, options.Args, options.Words)
	if err := cmp.Or(err, r.keepJournal(entry, options)); err != nil {
		return Result{Value: starlark.None, ExitCode: exitUsage}, &Error{err: err}
	}
	ctx = r.journal.In(ctx)
	defer r.journal.Abandon()
	defer r.output.closed.Store(true)
	r.output.writes.Stopping = ctx.Done()
	r.state.SetSettings(run.From(ctx).Settings()) // a run inside a read-only one is read-only
	r.state.SetSettings(settingsOf(program.declared[entry].Params, args))

	var result Result
	var failure *Error
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, failure = r.execute(ctx, entry, args, options.Words)
	}()
	if !r.await(ctx, done) {
		return outcome(Result{}, &Error{
			err: stoppedBy(ctx, errors.New("the script is in a call that cannot be interrupted, and was left behind")),
		})
	}
	return outcome(result, failure)
}

func (rt *Runtime) newRun(program *Program, options RunOptions) *execution {
	r := &execution{
		runtime: rt,
		program: program,
		logger:  run.Logger(cmp.Or(options.Logger, slog.New(slog.DiscardHandler))),
		confirm: options.Confirm,
		grace:   cmp.Or(options.Grace, defaultGrace),
		asking:  make(chan struct{}, 1),
		loaded:  map[*typing.File]starlark.StringDict{},
		journal: journal.New(journal.Options{}),

		functionSources: map[syntax.Position]functionSource{},
	}
	r.state = &run.State{ID: cmp.Or(options.ID, rand.Text()), Caller: run.Script, Secrets: &r.secrets}
	if !options.Watched {
		r.progressLevel = slog.LevelDebug
	}
	r.stdout, r.stderr, r.waits.logger = r.output.guard(options.Stdout), r.output.guard(options.Stderr), r.logger
	if options.Stdout == io.Writer(os.Stderr) {
		r.redactStdout()
	}
	return r
}

// await reports whether done was closed before the grace that follows ctx ran out.
func (r *execution) await(ctx context.Context, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-ctx.Done():
	}
	for _, grace := range []time.Duration{unwindGrace, r.grace + unwindGrace} {
		select {
		case <-done:
			return true
		case <-time.After(grace):
		}
		if !r.hasDeferred.Load() && !r.journal.IsLocked() && r.graceEnds.Load() == nil {
			break
		}
	}
	return false
}

func outcome(result Result, failure *Error) (Result, error) {
	if result.Value == nil {
		result.Value = starlark.None
	}
	if failure == nil {
		return result, nil
	}
	if exit, ok := failure.exit(); ok {
		return Result{Value: exit.value, ExitCode: exit.code, Exited: true}, nil
	}
	result.ExitCode = fault.ExitStatus(failure.err)
	return result, failure
}

func (r *execution) execute(
	ctx context.Context, entry string, args []starlark.Tuple, words []string,
) (result Result, failure *Error) {
	mainCtx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r.stopMain = stop
	r.phase(mainCtx, func(t *task) {
		declared := r.program.declared[entry]
		r.noteArguments(declared.Params, args, declared.Variadic, words) // for a lock at the top level
		var globals starlark.StringDict
		failure = t.protect(func() (err error) {
			globals, err = t.load(r.program.root)
			return err
		})
		if failure == nil && entry != "" {
			params := evaluatedParams(globals[entry])
			r.state.SetSettings(settingsOf(params, args))
			failure = t.protect(func() error { return fitArguments(entry, params, args) })
			if failure == nil {
				r.noteArguments(params, args, declared.Variadic, words)
				positional, named := withWords(globals[entry], args, words)
				result.Value, failure = t.call(globals[entry], positional, named)
			}
		}
	})
	if exit, ok := failure.exit(); ok && exit.code == 0 {
		result, failure = Result{Value: exit.value, Exited: true}, nil
	}

	if r.journal.IsRollingBack() {
		result = Result{}
	}
	failure = r.runDeferred(ctx, failure)
	if failure == nil && r.output.firstDropped() != nil {
		failure = &Error{err: fmt.Errorf("the deferred calls have run, but their output could not be written: %w",
			r.output.firstDropped())}
	}
	return result, failure
}

// phase calls fn as the first task of the script, or of a deferred call.
func (r *execution) phase(ctx context.Context, fn func(*task)) {
	ctx, stop := context.WithCancelCause(r.state.In(ctx))
	defer stop(nil)
	t := r.newTask(ctx, nil, nil)
	t.lock()
	defer t.unlock()
	r.stop = stop
	fn(t)
}
