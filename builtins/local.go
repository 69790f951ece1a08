package builtins

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/capture"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/secret"
	"github.com/kstar-run/kstar/runtime"
)

func (h host) localModule() runtime.Module {
	return granted(h.LocalCommands, "local programs", runtime.Module{Name: "local", Doc: "Runs programs of this machine.", Builtins: []runtime.Builtin{{
		Name: "exec", Fn: h.localExec,
		Params: "command, *, stdin=None, env=None, workdir=None, check=True, echo=False, stdout_file=None, max_output=None, read_only=False, timeout=None",
		Doc: "As `pod.exec`, with kstar's own environment under `env`, and its own PATH for a list's program. A timeout or a signal sends the program SIGTERM, and kills it 2 s later; " +
			"what it has started may run on. If such a child holds its output for 2 s after its end, that is `lost`.",
	}}})
}

func (h host) localExec(call *runtime.Call) (starlark.Value, error) {
	var (
		command commandArg
		stdin   stdinArg
		run     localRun
	)
	c := cluster{call: call}
	if err := call.Unpack("command", &command, "stdin", &stdin, "env", envArg{&run.env, true}, "workdir", &run.dir, "timeout", (*timeoutArg)(&c.timeout)); err != nil {
		return nil, err
	}
	if err := h.checkReadOnly(call, "a local program"); err != nil {
		return nil, err
	}
	if run.argv = command.argv; command.script != "" {
		run.argv = []string{"sh", "-c", "--", command.script}
	}
	output, err := h.outputOf(call)
	if err != nil {
		return nil, err
	}
	err = c.block("the local program "+run.argv[0], func(ctx context.Context) (err error) {
		if run.stdin, err = stdin.open(ctx); err != nil {
			return err
		}
		defer stdin.close()
		if stdin.input != nil {
			run.stdin = stdin.input.File()
		}
		return output.collect(func(to core.WaitOptions) error { return run.execute(ctx, to) })
	})
	return commandOutcome(run.result, err, output.check)
}

type localRun struct {
	argv   []string
	env    map[string]string
	dir    string
	stdin  io.Reader
	result *core.Result // nil unless it has started
}

func (r *localRun) execute(parent context.Context, to core.WaitOptions) error {
	if info, err := os.Stat(r.dir); r.dir != "" && (err != nil || !info.IsDir()) {
		return fault.New(fault.Invalid, "%q was not run: cannot enter the workdir %q", r.argv[0], r.dir)
	}
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	cmd := exec.CommandContext(ctx, r.argv[0], r.argv[1:]...) //nolint:gosec // the host has granted it
	cmd.Dir, cmd.Stdin, cmd.WaitDelay = r.dir, r.stdin, 2*time.Second
	cmd.Cancel, cmd.Env = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, cmd.Environ()
	for name, value := range r.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	streams := &localStreams{room: to.MaxOutput, stop: stop}
	var stdout, stderr capture.Buffer
	outputs := []*copier{{to: streams.writer(&stdout, to.Stdout, to.EchoStdout)}, {to: streams.writer(&stderr, nil, to.EchoStderr)}}
	cmd.Stdout, cmd.Stderr = outputs[0], outputs[1]

	began := time.Now()
	err := cmd.Run()
	r.result = &core.Result{ExitCode: -1, Stdout: stdout.String(), Stderr: stderr.String(), Duration: time.Since(began)}
	_, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case errors.Is(parent.Err(), context.DeadlineExceeded) && err != nil:
		return fault.New(fault.Timeout, "timed out waiting for %q, which has been ended", r.argv[0])
	case ctx.Err() != nil && (err != nil || parent.Err() == nil):
		return context.Cause(ctx)
	case cmd.ProcessState == nil:
		return r.notStarted(err)
	case !outputs[0].whole || !outputs[1].whole: // which Run does not report beside a code
		return fault.New(fault.Lost, "the output of %q may not be whole: it has ended, and something still holds that open", r.argv[0])
	case err != nil && !exited:
		return fault.New(fault.Lost, "the input of %q may not have been whole: %w", r.argv[0], err)
	}
	r.result.ExitCode, r.result.Verified = cmd.ProcessState.ExitCode(), true
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		r.result.ExitCode = 128 + int(status.Signal())
	}
	if err == nil {
		return nil
	}
	said := strings.TrimSpace(secret.From(parent).HideInCommand(r.result.Stderr))
	return r.exitError(fault.New(fault.Exit, "%q exited with code %d: %.300q", r.argv[0], r.result.ExitCode, said[strings.LastIndexByte(said, '\n')+1:]))
}

// notStarted gives a shell's code for a program that cannot be run.
func (r *localRun) notStarted(err error) error {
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

func (r *localRun) exitError(err error) error { return localExit{err, r.result.ExitCode} }

type localExit struct {
	error
	code int
}

func (e localExit) Unwrap() error { return e.error }
func (e localExit) ExitCode() int { return e.code }

// localStreams are the outputs of one program, which share their room in memory.
type localStreams struct {
	stop context.CancelCauseFunc
	mu   sync.Mutex
	room int64
}

// writer returns one of them. It goes to file if that is not nil, and otherwise to held.
func (s *localStreams) writer(held *capture.Buffer, file, echo io.Writer) io.Writer {
	return writerFunc(func(p []byte) (int, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, w := range []io.Writer{file, echo} {
			if w == nil {
				continue
			}
			if _, err := w.Write(p); err != nil {
				s.stop(fault.New(fault.Lost, "the output could not be written, so the program has been ended: %w", err))
				return 0, err
			}
		}
		if file == nil {
			kept, _ := held.Write(p[:min(int64(len(p)), s.room)])
			if s.room -= int64(kept); kept < len(p) {
				s.stop(fault.New(fault.Limit, "the output passed its limit, so the program has been ended").WithHint("stream it with stdout_file, or raise max_output"))
			}
		}
		return len(p), nil
	})
}

// A copier notes whether its stream was read to the end.
type copier struct {
	to    io.Writer
	whole bool
}

func (c *copier) Write(p []byte) (int, error) { return c.to.Write(p) }

func (c *copier) ReadFrom(r io.Reader) (int64, error) {
	n, err := io.Copy(c.to, r)
	c.whole = err == nil
	return n, err
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
