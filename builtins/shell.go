package builtins

import (
	"cmp"
	"context"
	"io"
	"os"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/tty"
	"github.com/kstar-run/kstar/internal/preview"
	"github.com/kstar-run/kstar/runtime"
)

// bestShell is a script, as only the container knows what it has.
const bestShell = "command -v bash >/dev/null && exec bash; exec sh"

func (h host) podShell(call *runtime.Call) (starlark.Value, error) {
	if !h.Terminal {
		return nil, fault.New(fault.Denied, "this script has been given no terminal").
			WithHint("the simulator has none, and a Go program must grant it")
	}
	if !h.terminalInUse.TryLock() {
		return nil, fault.New(fault.Conflict, "another pod.shell has the terminal")
	}
	defer h.terminalInUse.Unlock()

	var (
		command commandArg
		options core.DebugOptions
		check   bool
	)
	target, c, err := h.targetContainer(call, &options.Container, "command", &command, "image", &options.Image,
		"check", &check)
	if err != nil {
		return nil, err
	}
	options.Command = command.argv
	if len(command.argv) == 0 {
		options.Command = []string{"sh", "-c", cmp.Or(command.script, bestShell)}
	}
	if h.ReadOnly || settingsOf(call).ReadOnly || preview.Of(call.Context()) != nil {
		// The gate refuses it or lists it, with no need of a terminal.
		return nil, c.block("", func(ctx context.Context) error {
			_, err := c.client.Exec(h.guarded(ctx), target,
				core.ExecOptions{Command: options.Command, Container: options.Container, Terminal: &core.Terminal{}})
			return err
		})
	}
	if !tty.IsTerminal(os.Stdin) || !tty.IsTerminal(os.Stdout) {
		return nil, fault.New(fault.Invalid, "a shell needs a terminal, and kstar's input or output is not one").
			WithHint("to run a command without one, use pod.exec")
	}
	var result *core.Result
	err = c.block("", func(ctx context.Context) error { // a notice of the wait would spoil the screen
		return tty.Lend(ctx, func(keyboard io.Reader) (err error) {
			options.Stdin, options.Stdout, options.Terminal = keyboard, os.Stdout, &core.Terminal{Resize: tty.Resize}
			result, err = runOnTerminal(ctx, c.client, target, options)
			return err
		})
	})
	return commandOutcome(result, contextName(call, c.client), err, check)
}

// runOnTerminal runs the command in the container if that has a shell, and otherwise in a debug container.
// It asks first, as the code of a missing shell is also that of a shell whose last command was missing.
func runOnTerminal(
	ctx context.Context, client *core.Client, target core.Target, options core.DebugOptions,
) (*core.Result, error) {
	probe, err := client.Exec(ctx, target, core.ExecOptions{Script: "true", Container: options.Container, ReadOnly: true})
	if probe != nil {
		target.Name = probe.Pod
	}
	switch {
	case fault.Is(err, fault.Exit):
		return client.Debug(ctx, target, options)
	case err != nil:
		return nil, err
	}
	return client.Exec(ctx, target, core.ExecOptions{
		Command: options.Command, Container: options.Container, Stdin: options.Stdin, Stdout: options.Stdout,
		Terminal: options.Terminal,
	})
}
