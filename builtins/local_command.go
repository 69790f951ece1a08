package builtins

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/termtext"
	"github.com/kstar-run/kstar/internal/local/capture"
	"github.com/kstar-run/kstar/internal/local/files"
	"github.com/kstar-run/kstar/internal/local/lifeline"
	"github.com/kstar-run/kstar/internal/local/proctree"
	"github.com/kstar-run/kstar/internal/run"
)

type localCommand struct {
	argv   []string
	env    map[string]string
	dir    string
	logger *slog.Logger
	result *core.Result // nil unless it has started

	outputs  []*copier
	wasEnded bool  // some of its processes were running when its context ended
	notEnded error // why some of those may still be
}

// localGrace is how long a program has between SIGTERM and SIGKILL, and how long its children may hold its output.
const localGrace = 2 * time.Second

// run runs cmd to its end. A failure of the input takes the place of the program's own.
func (r *localCommand) run(ctx context.Context, cmd *exec.Cmd, to commandIO) (err error) {
	var feeder *lifeline.Feeder
	switch stdin := to.stdin.(type) {
	case *files.Input:
		cmd.Stdin = stdin.File()
	case liveInput:
		if feeder, err = lifeline.Attach(cmd, stdin); err != nil {
			return err
		}
		defer func() { err = cmp.Or(feeder.End(ctx.Err() == nil), err) }()
		if !feeder.IsGuarded() {
			r.logger.WarnContext(ctx, r.argv[0]+" may take a part of its input for all, as there is no sh to guard it")
		}
	default:
		cmd.Stdin = stdin
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	if feeder != nil {
		feeder.Start()
	}
	if to.onStart != nil {
		to.onStart()
	}
	ended := make(chan struct{})
	callOff := context.AfterFunc(ctx, func() {
		defer close(ended)
		r.wasEnded, r.notEnded = r.treeOf(cmd).End(localGrace)
	})
	err = cmd.Wait()
	if !callOff() {
		<-ended
	}
	return err
}

func (r *localCommand) treeOf(cmd *exec.Cmd) proctree.Tree {
	tree := proctree.Tree{PID: cmd.Process.Pid}
	for _, output := range r.outputs {
		if pipe := output.pipe.Load(); pipe != nil {
			tree.Outputs = append(tree.Outputs, *pipe)
		}
	}
	return tree
}

func (r *localCommand) variables() (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(r.env)) {
		pairs = append(pairs, name+"="+r.env[name])
	}
	return pairs
}

// simulate runs what a test has put in the program's place.
func (r *localCommand) simulate(
	parent context.Context, to commandIO, standIn func(context.Context, run.LocalCommand) int,
) error {
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	stdout, stderr := capture.Options(to.WaitOptions).Streams()
	var writing sync.Mutex
	if to.onStart != nil {
		to.onStart()
	}
	began := time.Now()
	code := standIn(ctx, run.LocalCommand{
		Env: r.variables(), Workdir: r.dir, Stdin: to.stdin,
		Stdout: &copier{to: stdout, writing: &writing, stop: stop},
		Stderr: &copier{to: stderr, writing: &writing, stop: stop},
	})
	r.result = &core.Result{
		ExitCode: -1, Stdout: stdout.Held.String(), Stderr: stderr.Held.String(), Duration: time.Since(began),
	}
	if ctx.Err() != nil {
		return r.stopped(parent, ctx)
	}
	return r.exited(parent, code, stderr)
}

// stopped returns the error for a program that has been ended, as the call's context or its own has.
func (r *localCommand) stopped(parent, own context.Context) error {
	if r.notEnded != nil {
		return fault.Interrupted(own, "waiting for %q, which may still be running: %v", r.argv[0], r.notEnded)
	}
	if errors.Is(parent.Err(), context.DeadlineExceeded) {
		return fault.New(fault.Timeout, "timed out waiting for %q, which has been ended", r.argv[0])
	}
	return context.Cause(own)
}

func (r *localCommand) exited(ctx context.Context, code int, stderr *capture.Stream) error {
	if r.result.ExitCode, r.result.Verified = code, true; code == 0 {
		return nil
	}
	said := strings.TrimSpace(run.From(ctx).Secrets.HideInCommand(stderr.End()))
	return r.exitError(fault.New(fault.Exit, "%q exited with code %d: %q",
		r.argv[0], code, termtext.Excerpt(said[strings.LastIndexByte(said, '\n')+1:], 300)))
}

func (r *localCommand) execute(parent context.Context, to commandIO) error {
	if local := run.From(parent).Hooks.Local; local != nil {
		if standIn := local(r.argv); standIn != nil {
			return r.simulate(parent, to, standIn)
		}
	}
	if info, err := os.Stat(r.dir); r.dir != "" && (err != nil || !info.IsDir()) {
		return fault.New(fault.Invalid, "%q was not run: cannot enter the workdir %q", r.argv[0], r.dir)
	}
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	cmd := exec.CommandContext(ctx, r.argv[0], r.argv[1:]...) //nolint:gosec // the host has granted it
	cmd.Dir, cmd.WaitDelay = r.dir, localGrace
	cmd.Cancel = func() error { return nil } // run ends it, together with its children
	cmd.Env = append(cmd.Environ(), r.variables()...)
	stdout, stderr := capture.Options(to.WaitOptions).Streams()
	var writing sync.Mutex
	r.outputs = []*copier{{to: stdout, writing: &writing, stop: stop}, {to: stderr, writing: &writing, stop: stop}}
	cmd.Stdout, cmd.Stderr = r.outputs[0], r.outputs[1]

	began := time.Now()
	err := r.run(ctx, cmd, to)
	r.result = &core.Result{
		ExitCode: -1, Stdout: stdout.Held.String(), Stderr: stderr.Held.String(), Duration: time.Since(began),
	}
	_, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case ctx.Err() != nil && (err != nil || r.wasEnded || parent.Err() == nil):
		return r.stopped(parent, ctx)
	case cmd.ProcessState == nil:
		return r.notStarted(err)
	case !r.outputs[0].whole || !r.outputs[1].whole: // which Run does not report beside a code
		return fault.New(fault.Lost,
			"the output of %q may not be whole: it has ended, and something still holds that open", r.argv[0])
	case err != nil && !exited:
		return fault.New(fault.Lost, "the input of %q may not have been whole: %w", r.argv[0], err)
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return r.exited(parent, 128+int(status.Signal()), stderr)
	}
	return r.exited(parent, cmd.ProcessState.ExitCode(), stderr)
}

// notStarted gives a shell's code for a program that cannot be run.
func (r *localCommand) notStarted(err error) error {
	switch {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		r.result.ExitCode = 127
	case errors.Is(err, fs.ErrPermission):
		r.result.ExitCode = 126
	default:
		r.result = nil
		return fault.New(fault.Invalid, "%q was not run: %w", r.argv[0], err)
	}
	return r.exitError(fault.New(fault.Exit, "%w (exit code %d)", err, r.result.ExitCode))
}

func (r *localCommand) exitError(err error) error { return localExit{err, r.result.ExitCode} }

type localExit struct {
	error
	code int
}

func (e localExit) Unwrap() error { return e.error }
func (e localExit) ExitCode() int { return e.code }

// A copier takes one output of a program, and notes whether it was read to the end.
type copier struct {
	to      *capture.Stream
	writing *sync.Mutex // shared with the other output
	stop    context.CancelCauseFunc
	whole   bool
	pipe    atomic.Pointer[fs.FileInfo] // set when the reading begins
}

// Write ends the program if its output cannot be taken.
func (c *copier) Write(p []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if _, err := c.to.Write(p); fault.Is(err, fault.Limit) {
		c.stop(fault.New(fault.Limit, "the output passed its limit, so the program has been ended").
			WithHint("%s", capture.BeyondLimit((&run.State{Caller: run.Script}).In(context.Background()), err)))
	} else if err != nil {
		c.stop(fault.Wrap(err, "the program has been ended, as %w", err))
		return 0, err
	}
	return len(p), nil
}

func (c *copier) ReadFrom(r io.Reader) (int64, error) {
	if file, ok := r.(fs.File); ok {
		if info, err := file.Stat(); err == nil {
			c.pipe.Store(&info)
		}
	}
	n, err := io.Copy(struct{ io.Writer }{c}, r)
	c.whole = err == nil
	return n, err
}
