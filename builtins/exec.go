package builtins

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"os"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/files"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

//go:embed doc/pod.exec.md
var execDoc string

func (h host) podExec() runtime.Builtin {
	return runtime.Builtin{
		Name: "exec",
		Params: "target, command, *, container=None, stdin=None, env=None, workdir=None, check=True, echo=False, " +
			"stdout_file=None, max_output=None, verify=None, resumable=False, read_only=False, " + clusterParams,
		Doc: execDoc, Fn: h.exec,
	}
}

func (h host) exec(call *runtime.Call) (starlark.Value, error) {
	var (
		options core.ExecOptions
		command commandArg
		stdin   stdinArg
	)
	if err := call.Unpack("command", &command, "stdin", &stdin, "env", envArg{&options.Env, true},
		"workdir", &options.Workdir, "verify", (*verifyArg)(&options.Verify), "resumable", &options.Resumable,
		"read_only", &options.ReadOnly); err != nil {
		return nil, err
	}
	options.Command, options.Script = command.argv, command.script
	output, err := h.outputOf(call)
	if err != nil {
		return nil, err
	}
	target, cluster, err := h.targetContainer(call, &options.Container)
	if err != nil {
		return nil, err
	}

	var given targetArg
	if err := call.Unpack("target", &given); err != nil {
		return nil, err
	}
	var result *core.Result
	err = cluster.block("a command in "+target.Name, func(ctx context.Context) (err error) {
		if options.Stdin, err = stdin.open(ctx); err != nil {
			return err
		}
		defer stdin.close()
		return output.collect(func(to core.WaitOptions) (err error) {
			options.Stdout, options.MaxOutput = to.Stdout, to.MaxOutput
			options.EchoStdout, options.EchoStderr = to.EchoStdout, to.EchoStderr
			if given.session != nil {
				result, err = given.session.Exec(ctx, options)
			} else {
				result, err = cluster.client.Exec(ctx, target, options)
			}
			return err
		})
	})
	return commandOutcome(result, err, output.check)
}

// An output is what a call wants done with a command's streams and its code.
type output struct {
	options core.WaitOptions
	file    pathArg
	check   bool
}

func (h host) outputOf(call *runtime.Call) (output, error) {
	var echo bool
	o := output{options: core.WaitOptions{MaxOutput: core.DefaultMaxOutput}}
	switch err := call.Unpack("check", &o.check, "echo", &echo, "stdout_file", &o.file,
		"max_output", &o.options.MaxOutput); {
	case err != nil:
		return o, err
	case o.options.MaxOutput < 1:
		return o, fmt.Errorf("max_output: got %d, want 1 or more", o.options.MaxOutput)
	case o.file == "-":
		o.file, o.options.Stdout = "", call.Stdout()
		if echo {
			o.options.EchoStderr = call.Stderr()
		}
	case o.file != "" && !h.LocalFiles:
		return o, fault.New(fault.Denied, "stdout_file: this script may not write local files")
	case echo:
		o.options.EchoStdout, o.options.EchoStderr = call.Stdout(), call.Stderr()
	}
	return o, nil
}

func (o output) collect(run func(core.WaitOptions) error) error {
	if o.file == "" {
		return run(o.options)
	}
	return files.WriteAtomically(string(o.file), func(file *os.File) error {
		o.options.Stdout = file
		return run(o.options)
	})
}

// A stdinArg is text, bytes, a secret or a local file.
type stdinArg struct {
	text   io.Reader
	source *files.Source
	input  *files.Input // while source is open
}

func (s *stdinArg) Unpack(v starlark.Value) error {
	if local, ok := v.(localFile); ok {
		s.source = local.source
		return nil
	}
	var text data.Text
	err := text.Unpack(revealed(v))
	s.text = strings.NewReader(string(text))
	return err
}

// open returns nil if there is no input. It can wait, for the writer of a named pipe.
func (s *stdinArg) open(ctx context.Context) (_ io.Reader, err error) {
	if s.source == nil {
		return s.text, nil
	}
	if s.input, err = s.source.Open(ctx); err != nil {
		return nil, err
	}
	return s.input, nil
}

func (s *stdinArg) close() {
	if s.input != nil {
		s.input.Close()
	}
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
