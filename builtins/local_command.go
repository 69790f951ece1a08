package builtins

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	"github.com/kstar-run/kstar/internal/preview"
	"github.com/kstar-run/kstar/internal/run"
)

// A localCommand is one run of a local program.
type localCommand struct {
	options core.ExecOptions // its Command is what runs, also for a Script
	name    string
	logger  *slog.Logger

	stdout, stderr *copier
	wasEnded       bool  // some of its processes were running when its context ended
	notEnded       error // why some of those may still be
}

// localGrace is how long a program has between SIGTERM and SIGKILL, and how long its children may hold its output.
const localGrace = 2 * time.Second

// execute runs the program, or what a test has put in its place. The Result is nil if it was not run.
func (r *localCommand) execute(parent context.Context, to commandIO) (*core.Result, error) {
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	stdout, stderr := capture.Options(to.WaitOptions).Streams()
	var writing sync.Mutex
	r.stdout = &copier{to: stdout, writing: &writing, stop: stop}
	r.stderr = &copier{to: stderr, writing: &writing, stop: stop}

	began := time.Now()
	code, err := r.run(ctx, to)
	result := &core.Result{
		ExitCode: -1, Stdout: stdout.Held.String(), Stderr: stderr.Held.String(), Duration: time.Since(began),
	}
	if ctx.Err() != nil && (code != 0 || r.wasEnded || parent.Err() == nil) {
		return result, r.stopped(parent, ctx)
	}
	result.ExitCode, result.Verified = code, err == nil
	switch {
	case fault.Is(err, fault.Invalid):
		return nil, err
	case err != nil || code == 0:
		return result, err
	}
	said := strings.TrimSpace(run.From(ctx).Secrets.HideInCommand(stderr.End()))
	err = fault.New(fault.Exit, "%q exited with code %d: %q",
		r.name, code, termtext.Excerpt(said[strings.LastIndexByte(said, '\n')+1:], 300))
	return result, localExit{error: err, code: code}
}

// try only looks for the program, which an earlier one may yet install.
func (r *localCommand) try(context.Context) (trial preview.Trial, _ error) {
	trial.State = preview.NotRun
	if _, err := exec.LookPath(r.name); err != nil && r.options.Workdir == "" {
		trial.Reason = "it cannot be run now: " + err.Error()
	}
	return trial, nil
}

// run returns the exit code, which is -1 if there is none. If the program itself has given it, the error is nil.
func (r *localCommand) run(ctx context.Context, to commandIO) (code int, _ error) {
	argv, dir := r.options.Command, r.options.Workdir
	if find := run.From(ctx).Hooks.Local; find != nil {
		if standIn := find(argv); standIn != nil {
			to.started()
			code = standIn(ctx, run.LocalCommand{
				Env: r.variables(), Workdir: dir, Stdin: to.stdin, Stdout: r.stdout, Stderr: r.stderr,
			})
			r.wasEnded = ctx.Err() != nil
			return code, nil
		}
	}
	if info, err := os.Stat(dir); dir != "" && (err != nil || !info.IsDir()) {
		return -1, fault.New(fault.Invalid, "%q was not run: cannot enter the workdir %q", r.name, dir)
	}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...) //nolint:gosec // the host has granted it
	cmd.Dir, cmd.WaitDelay = dir, localGrace
	cmd.Cancel = func() error { return nil } // runProcess ends it, together with its children
	cmd.Env = append(cmd.Environ(), r.variables()...)
	cmd.Stdout, cmd.Stderr = r.stdout, r.stderr

	err := r.runProcess(ctx, cmd, to)
	_, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case cmd.ProcessState == nil:
		return r.notStarted(err)
	case !r.stdout.whole || !r.stderr.whole: // which Wait does not report beside a code
		return -1, fault.New(fault.Lost,
			"the output of %q may not be whole: it has ended, and something still holds that open", r.name)
	case err != nil && !exited:
		return -1, fault.New(fault.Lost, "the input of %q may not have been whole: %w", r.name, err)
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

// runProcess runs cmd to its end. A failure of the input takes the place of the program's own.
func (r *localCommand) runProcess(ctx context.Context, cmd *exec.Cmd, to commandIO) (err error) {
	var feeder *lifeline.Feeder
	switch stdin := to.stdin.(type) {
	case *files.Input:
		cmd.Stdin = stdin.File()
	case liveInput:
		feeder, err = lifeline.Attach(cmd, stdin)
		if err != nil {
			return err
		}
		defer func() { err = cmp.Or(feeder.End(ctx.Err() == nil), err) }()
		if !feeder.IsGuarded() {
			r.logger.WarnContext(ctx, r.name+" may take a part of its input for all, as there is no sh to guard it")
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
	to.started()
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
	for _, output := range []*copier{r.stdout, r.stderr} {
		if pipe := output.pipe.Load(); pipe != nil {
			tree.Outputs = append(tree.Outputs, *pipe)
		}
	}
	return tree
}

func (r *localCommand) variables() (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(r.options.Env)) {
		pairs = append(pairs, name+"="+r.options.Env[name])
	}
	return pairs
}

// stopped returns the error for a program that has been ended, as the call's context or its own has.
func (r *localCommand) stopped(parent, own context.Context) error {
	if r.notEnded != nil {
		return fault.Interrupted(own, "waiting for %q, which may still be running: %v", r.name, r.notEnded)
	}
	if errors.Is(parent.Err(), context.DeadlineExceeded) {
		return fault.New(fault.Timeout, "timed out waiting for %q, which has been ended", r.name)
	}
	return context.Cause(own)
}

// notStarted gives a shell's code for a program that cannot be run.
func (r *localCommand) notStarted(err error) (code int, _ error) {
	switch {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		code = 127
	case errors.Is(err, fs.ErrPermission):
		code = 126
	default:
		return -1, fault.New(fault.Invalid, "%q was not run: %w", r.name, err)
	}
	failure := fault.New(fault.Exit, "%w (exit code %d)", err, code)
	if r.options.Script != "" && errors.Is(err, exec.ErrNotFound) { // as is usual on Windows
		const reason = "a string command needs sh, and there is none in PATH"
		fmt.Fprintln(r.stderr, reason) // for check=False; if this fails, the error says the same
		failure = failure.WithHint(reason + ": pass argv as a list, or install one, as Git for Windows does")
	}
	return code, localExit{code: code, error: failure}
}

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
