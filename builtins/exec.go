package builtins

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/data"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/runtime"
)

//go:embed doc/pod.exec.md
var execDoc string

func (h host) podExec() runtime.Builtin {
	return runtime.Builtin{
		Name: "exec",
		Params: "target, command, *, container=None, stdin=None, env=None, workdir=None, check=True, echo=False, " +
			"stdout_file=None, max_output=None, verify=None, " + clusterParams,
		Doc: execDoc, Mutates: true, Fn: h.exec,
	}
}

func (h host) exec(call *runtime.Call) (starlark.Value, error) {
	var (
		options     core.ExecOptions
		command     commandArg
		stdin       stdinArg
		check, echo bool
		stdoutFile  pathArg
	)
	options.MaxOutput = core.DefaultMaxOutput
	if err := call.Unpack("command", &command, "container", &options.Container, "stdin", &stdin,
		"env", (*envArg)(&options.Env), "workdir", &options.Workdir, "check", &check, "echo", &echo,
		"stdout_file", &stdoutFile, "max_output", &options.MaxOutput, "verify", (*verifyArg)(&options.Verify)); err != nil {
		return nil, err
	}
	if options.MaxOutput < 1 {
		return nil, fmt.Errorf("max_output: got %d, want 1 or more", options.MaxOutput)
	}
	if stdoutFile != "" && !h.LocalFiles {
		return nil, fault.New(fault.Denied, "stdout_file: this script may not write local files")
	}
	options.Command, options.Script, options.Stdin = command.argv, command.script, stdin.Reader
	if echo {
		options.EchoStdout, options.EchoStderr = call.Stdout(), call.Stderr()
	}
	target, cluster, err := h.target(call)
	if err != nil {
		return nil, err
	}

	var result *core.Result
	err = cluster.block("a command in "+target.Name, func(ctx context.Context) error {
		run := func(stdout io.Writer) (err error) {
			options.Stdout = stdout
			result, err = cluster.client.Exec(ctx, target, options)
			return err
		}
		if stdoutFile == "" {
			return run(nil)
		}
		return writeAtomically(string(stdoutFile), run)
	})
	return commandOutcome(result, err, check)
}

type stdinArg struct{ io.Reader }

func (s *stdinArg) Unpack(v starlark.Value) error {
	var text data.Text
	err := text.Unpack(v)
	s.Reader = strings.NewReader(string(text))
	return err
}

type verifyArg core.Verify

func (a *verifyArg) Unpack(v starlark.Value) error {
	var always bool
	err := starlark.UnpackArg(v, &always)
	if *a = verifyArg(core.VerifyNever); always {
		*a = verifyArg(core.VerifyAlways)
	}
	return err
}
