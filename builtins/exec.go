package builtins

import (
	"context"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/runtime"
)

// commandParams say how a command is to run, in a pod or on this machine.
const commandParams = "stdin: input = None, env: dict[string, string | int | secret] = None, workdir: string = None"

const execParams = "target: target, command: command, *, container: string = None, " + commandParams +
	", check=True, echo: echo = False, stdout_file: string = None, max_output: int = None, verify: bool = None, " +
	"resumable=False, read_only=False, " + clusterParams + ", keep_partial=False"

// unpackCommand unpacks the command, read_only and commandParams, but for stdin, whose use depends on the builtin.
func unpackCommand(call *runtime.Call) (options core.ExecOptions, err error) {
	var command commandArg
	var env map[string]secretWordArg
	err = call.Unpack("command", &command, "env", &env, "workdir", &options.Workdir, "read_only", &options.ReadOnly)
	options.Command, options.Script, options.Env = command.argv, command.script, plainStrings(env)
	return options, err
}

func (h host) remoteCommand(call *runtime.Call) (launcher, error) {
	options, err := unpackCommand(call)
	if err != nil {
		return launcher{}, err
	}
	var verify bool
	target, c, err := h.targetContainer(call, &options.Container, "verify", &verify, "resumable", &options.Resumable)
	if err != nil {
		return launcher{}, err
	}
	if verify {
		options.Verify = core.VerifyAlways
	} else if isSet(call, "verify") {
		options.Verify = core.VerifyNever
	}
	launch := func(ctx context.Context, to commandIO) (*core.Result, error) {
		if _, isLive := to.stdin.(liveInput); isLive && options.Verify == core.VerifyNever && !options.Resumable {
			call.Logger().WarnContext(ctx, "a command that is not verified cannot tell a cut from the end of its input")
		}
		if to.onStart != nil {
			ctx = run.With(ctx, func(r *run.Run) { r.ForStream = true })
		}
		options.Stdin, options.OnStart, options.MaxOutput = to.stdin, to.onStart, to.MaxOutput
		options.Stdout, options.Stderr = to.Stdout, to.Stderr
		options.EchoStdout, options.EchoStderr = to.EchoStdout, to.EchoStderr
		if c.session != nil {
			return c.session.Exec(ctx, options)
		}
		return c.client.Exec(ctx, target, options)
	}
	return launcher{
		timedCall: c.timedCall, what: "a command in " + target.Name, prefix: target.Name, client: c.client, launch: launch,
	}, nil
}
