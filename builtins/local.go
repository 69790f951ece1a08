package builtins

import (
	"context"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/runtime"
)

const localParams = "command: command, *, " + commandParams + ", check=True, echo: echo = False, " +
	"stdout_file: string = None, max_output: int = None, read_only=False, timeout: duration = None, keep_partial=False"

func (h host) localModule() runtime.Module {
	return h.granted(func(h host) bool { return h.LocalCommands }, "local programs",
		runtime.Module{Name: "local", Doc: "Runs programs of this machine.", Builtins: []runtime.Builtin{
			{
				Name: "exec", Effect: runtime.Changes, Returns: "result", Params: localParams, Fn: h.waitFor(h.localCommand),
				Doc: "As `pod.exec`, with kstar's own environment under `env`, and its own PATH for a list's program. " +
					"A timeout or a signal sends SIGTERM to the program and all that it has started, and kills them 2 s later. " +
					"A process whose parent has exited, as a daemon's has, runs on, unless Linux shows that it writes to the " +
					"program's output. If a child holds that output for 2 s after the program's own end, that is `lost`. " +
					"On Windows the programs are killed at once, and a string needs an `sh` in PATH.",
			},
			{
				Name: "stream", Effect: runtime.Changes, Returns: "stream", Params: localParams, Fn: h.streamOf(h.localCommand),
				Doc: "As [`pod.stream`](#podstream), for a program as `local.exec` runs it. A local program whose stdin is a " +
					"stream, or `True`, gets a process group of its own, so it cannot ask for a password on the terminal.",
			},
		}})
}

func (h host) localCommand(call *runtime.Call) (launcher, error) {
	options, err := unpackCommand(call)
	if err != nil {
		return launcher{}, err
	}
	timed, err := withTimeout(call)
	if err != nil {
		return launcher{}, err
	}
	if options.Script != "" {
		options.Command = []string{"sh", "-c", "--", options.Script}
	}
	action := outside(effect.LocalProgram, "a local program", options.ReadOnly)
	action.Command = options.Command
	if err := effect.Permit(h.guarded(call.Context()), action); err != nil { // before its files are opened
		return launcher{}, err
	}
	program := &localCommand{options: options, name: options.Command[0], logger: call.Logger()}
	action.Try = program.try
	launch := func(ctx context.Context, to commandIO) (result *core.Result, err error) {
		err = effect.Do(ctx, action, func(ctx context.Context) (err error) {
			result, err = program.execute(ctx, to)
			action.MayHaveRun = result != nil
			return err
		})
		return result, err
	}
	return launcher{timedCall: timed, what: "the local program " + program.name, prefix: program.name, launch: launch}, nil
}
