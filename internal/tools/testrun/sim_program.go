package testrun

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/internal/sim/shell"
	"github.com/kstar-run/kstar/runtime"
)

const programParams = `name: string, script: string | function = None, *, stdout: string | bytes = "", ` +
	`stderr: string | bytes = "", exit_code=0, duration: duration = 0`

// maxProgramInput is how much stdin a function gets.
const maxProgramInput = 16 << 20

func (s *stage) programOf(call *runtime.Call) (p sim.TestProgram, err error) {
	var script starlark.Value = starlark.String("")
	if err := call.Unpack("name", &p.Name, "script", &script, "stdout", (*data.Text)(&p.Stdout),
		"stderr", (*data.Text)(&p.Stderr), "exit_code", &p.ExitCode, "duration", (*nonNegative)(&p.Duration)); err != nil {
		return p, err
	}
	switch script := script.(type) {
	case starlark.String:
		p.Script = string(script)
	case starlark.Callable:
		fn := callback{builtin: "sim.program", fn: script, enter: call.Caller()}
		p.Func = func(ctx context.Context, where sim.Command, in shell.Invocation) int {
			return s.runFunction(ctx, fn, where, in)
		}
	default:
		err = fmt.Errorf("script: got %s, want string or function", script.Type())
	}
	return p, err
}

func (s *stage) defineProgram(call *runtime.Call) (func() error, error) {
	cluster := s.clusters.toSetUp(call)
	p, err := s.programOf(call)
	return func() error { return cluster.DefineForTest(p) }, cmp.Or(err,
		call.Unpack("pod", (*podName)(&p.Pod), "selector", (*selector)(&p.Selector), "namespace", &p.Namespace))
}

func (s *stage) defineLocal(call *runtime.Call) (func() error, error) {
	p, err := s.programOf(call)
	p.Local = true
	return func() error {
		s.hasLocalPrograms.Store(true)
		return s.clusters.first.DefineForTest(p)
	}, err
}

// localStandIn is a [run.Hooks.Local]. Only a test that has allowed it reaches this machine's own programs.
func (s *stage) localStandIn(argv []string) func(context.Context, run.LocalCommand) int {
	if len(argv) == 4 && slices.Equal(argv[:3], []string{"sh", "-c", "--"}) {
		argv = []string{"sh", "-c", argv[3]}
	}
	if s.realLocal.Load() && !s.clusters.first.DefinesLocal(argv) {
		return nil
	}
	return func(ctx context.Context, c run.LocalCommand) int {
		return s.clusters.first.RunLocal(ctx,
			shell.Command{Argv: argv, Env: c.Env, Dir: c.Workdir, Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr})
	}
}

// runFunction runs a function of the test's that stands in for a program.
func (s *stage) runFunction(ctx context.Context, fn callback, where sim.Command, in shell.Invocation) int {
	stdin, _ := io.ReadAll(io.LimitReader(in.Stdin, maxProgramInput)) // it fails when the process is killed
	if ctx.Err() != nil {
		return 1
	}
	where.Argv, where.Env, where.Stdin, where.ExitCode = in.Argv, in.Env, string(stdin), -1
	var fixed sim.Program
	unpack := func(returned starlark.Value) error { return unpackAnswer(returned, &fixed) }
	if err := fn.call(starlark.Tuple{commandValue(where)}, unpack); err != nil {
		s.abort(err)
		return 1
	}
	return fixed.Answer(in)
}

// unpackAnswer turns what a function has returned into the fixed answer of a program.
func unpackAnswer(v starlark.Value, to *sim.Program) error {
	var fields []starlark.Tuple
	switch v := v.(type) {
	case starlark.NoneType:
	case starlark.String, starlark.Bytes:
		return (*data.Text)(&to.Stdout).Unpack(v)
	case starlark.Int:
		fields = []starlark.Tuple{{starlark.String("exit_code"), v}}
	case *starlark.Dict:
		for name, value := range v.Entries() {
			fields = append(fields, starlark.Tuple{starlark.String(data.Str(name)), value})
		}
	default:
		return fmt.Errorf("the function returned a %s, want its stdout, its exit code, a dict or None", v.Type())
	}
	if err := starlark.UnpackArgs("what the function returned", nil, fields,
		"stdout?", (*data.Text)(&to.Stdout), "stderr?", (*data.Text)(&to.Stderr),
		"exit_code?", &to.ExitCode, "duration?", (*nonNegative)(&to.Duration)); err != nil {
		return err
	}
	if to.ExitCode < 0 || to.ExitCode > 255 {
		return fmt.Errorf("the exit code %d is not from 0 to 255", to.ExitCode)
	}
	return nil
}
