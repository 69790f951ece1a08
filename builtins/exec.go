package builtins

import (
	"context"
	_ "embed"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/runtime"
)

//go:embed doc/pod.exec.md
var execDoc string

const execParams = "target: target, command: command, *, container: string = None, stdin: input = None, " +
	"env: dict[string, string | int | secret] = None, workdir: string = None, check=True, echo: echo = False, " +
	"stdout_file: string = None, max_output: int = None, verify: bool = None, resumable=False, read_only=False, " +
	clusterParams +
	", keep_partial=False"

func (h host) podExec() runtime.Builtin {
	return runtime.Builtin{Name: "exec", Effect: runtime.Changes, Returns: "result", Params: execParams, Doc: execDoc,
		Fn: h.waitFor(h.remoteCommand)}
}

func (h host) podStream() runtime.Builtin {
	return runtime.Builtin{Name: "stream", Effect: runtime.Changes, Returns: "stream", Params: execParams, Doc: streamDoc,
		Fn: h.streamOf(h.remoteCommand)}
}

func (h host) remoteCommand(call *runtime.Call) (launcher, error) {
	var (
		options core.ExecOptions
		command commandArg
		given   targetArg
	)
	if err := call.Unpack("command", &command, "env", envArg{&options.Env, true}, "workdir", &options.Workdir,
		"verify", (*verifyArg)(&options.Verify), "resumable", &options.Resumable, "read_only", &options.ReadOnly,
		"target", &given); err != nil {
		return launcher{}, err
	}
	options.Command, options.Script = command.argv, command.script
	target, cluster, err := h.targetContainer(call, &options.Container)
	if err != nil {
		return launcher{}, err
	}
	launch := func(ctx context.Context, to commandIO) (result *core.Result, err error) {
		if _, isLive := to.stdin.(liveInput); isLive && options.Verify == core.VerifyNever && !options.Resumable {
			call.Logger().WarnContext(ctx, "a command that is not verified cannot tell a cut from the end of its input")
		}
		if to.onStart != nil {
			ctx = run.With(ctx, func(r *run.Run) { r.ForStream = true })
		}
		exec := func(ctx context.Context, out core.WaitOptions) (err error) {
			options.Stdin, options.OnStart, options.MaxOutput = to.stdin, to.onStart, out.MaxOutput
			options.Stdout, options.Stderr = out.Stdout, out.Stderr
			options.EchoStdout, options.EchoStderr = out.EchoStdout, out.EchoStderr
			if given.session != nil {
				result, err = given.session.Exec(ctx, options)
			} else {
				result, err = cluster.client.Exec(ctx, target, options)
			}
			return err
		}
		err = to.output.showing(ctx, target.Name, to.WaitOptions, exec)
		return result, err
	}
	return launcher{cluster: cluster, what: "a command in " + target.Name, launch: launch}, nil
}

type verifyArg core.Verify

func (a *verifyArg) Unpack(v starlark.Value) error {
	var always bool
	err := starlark.UnpackArg(v, &always)
	*a = verifyArg(core.VerifyNever)
	if always {
		*a = verifyArg(core.VerifyAlways)
	}
	return err
}
