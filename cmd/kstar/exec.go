package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/capture"
)

// maxPodsAtOnce bounds the connections of exec -l.
const maxPodsAtOnce = 256

// An execCmd is the command "kstar exec".
type execCmd struct {
	options    core.ExecOptions
	id         string
	timeout    durationValue
	podTimeout durationValue
}

const execUsage = "" +
	`Runs a command in a container, as kubectl exec does, and exits with its code. If that is not known, as after
a cut connection, it exits with 255.

Usage:
  kstar exec [flags] POD|TYPE/NAME -- COMMAND [ARGUMENT ...]
  kstar exec [flags] -l SELECTOR -- COMMAND [ARGUMENT ...]
`

func defineExec(flags *pflag.FlagSet, s *settings) command {
	c := &execCmd{options: core.ExecOptions{Env: variables{}}}
	s.addInputFlags(flags)
	flags.StringVarP(&c.options.Container, "container", "c", "", "the container's `name`")
	addPodTimeout(flags, &c.podTimeout)
	flags.VarP(nonEmptySelector(&s.selector), "selector", "l",
		"run in every pod that matches, and put its name before each line")
	flags.Var(valueOf(variableForm, variables(c.options.Env).set), "env",
		"set a variable, or pass on kstar's own; may be repeated")
	flags.Var(&c.timeout, "timeout", "give up after this long, and exit with 124")
	flags.BoolVar(&c.options.Resumable, "resumable", false, "survive broken connections")
	flags.StringVar(&c.id, "id", "", "start the command under this `id`, or join it if that has been done")
	flags.AddFlag(s.general.Lookup("verify"))
	return command{
		usage: execUsage, likeKubectl: true, takesCommand: true, action: "exec", stopsOn: stopSignals,
		accept: c.accept, run: c.run,
	}
}

func (c *execCmd) accept(line *commandLine) error {
	const form = "write: kstar exec POD -- COMMAND"
	targets := 1
	if line.selector != "" {
		targets = 0
	}
	switch {
	case line.afterDashes == nil && len(line.arguments) > targets:
		return usageError("-- is missing before the command").WithHint(form)
	case len(line.arguments) > targets:
		return usageError("unexpected argument %q before --", line.arguments[targets]).
			WithHint("name one pod, or select several with -l")
	case len(line.arguments) < targets:
		return usageError("no pod is named").WithHint(form)
	case len(line.afterDashes) == 0:
		return usageError("no command is given").WithHint(form)
	case line.flags.Changed("id") && c.id == "":
		return usageError("--id is empty")
	}
	if c.id != "" {
		line.command.action = "start"
	}
	c.options.Command = line.afterDashes
	return cmp.Or(line.refuseSimulatedTerminal(), line.refuseTogether("selector", "stdin", "tty"),
		line.refuseTogether("tty", "resumable", "id"))
}

func (c *execCmd) run(ctx context.Context, in *invocation) error {
	ctx, cancel := in.withTimeout(ctx, c.timeout)
	defer cancel()
	if in.selector != "" {
		return c.runEverywhere(ctx, in)
	}
	return in.withInput(ctx, func(stdin io.Reader, terminal *core.Terminal) error {
		options := c.options
		options.Stdin, options.Stdout, options.Stderr, options.Terminal = stdin, in.stdout, in.stderr, terminal
		return c.runWhenReady(ctx, in, core.Target{Name: in.arguments[0]}, options)
	})
}

func (c *execCmd) runWhenReady(ctx context.Context, in *invocation, target core.Target, o core.ExecOptions) error {
	return in.whenPodRuns(ctx, time.Duration(c.podTimeout), func() error { return c.runIn(ctx, in.client, target, o) })
}

func (c *execCmd) runIn(ctx context.Context, client *core.Client, target core.Target, o core.ExecOptions) error {
	if c.id == "" {
		_, err := client.Exec(ctx, target, o)
		return err
	}
	process, err := client.Start(ctx, target,
		core.StartOptions{ID: c.id, Command: o.Command, Container: o.Container, Env: o.Env, Stdin: o.Stdin})
	if err != nil {
		return err
	}
	_, err = process.Wait(ctx, core.WaitOptions{Stdout: o.Stdout, Stderr: o.Stderr})
	return err
}

// runEverywhere runs the command in each selected pod, and reports each failure under its pod's name.
func (c *execCmd) runEverywhere(ctx context.Context, in *invocation) error {
	pods, err := in.client.ListPods(ctx, in.selection)
	if err != nil {
		return err
	}
	if len(pods) == 0 {
		return in.noPodMatches()
	}
	failures, slots := make([]error, len(pods)), make(chan struct{}, maxPodsAtOnce)
	var running sync.WaitGroup
	for i, pod := range pods {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			stdout := &capture.Prefixer{To: in.stdout, Prefix: pod.Object.Name + ": "}
			stderr := &capture.Prefixer{To: in.stderr, Prefix: stdout.Prefix}
			options := c.options
			options.Stdout, options.Stderr = stdout, stderr
			failures[i] = cmp.Or(c.runWhenReady(ctx, in, targetOf(pod), options), stdout.Flush(), stderr.Flush())
		})
	}
	running.Wait()

	for i, failure := range failures {
		exit, exited := errors.AsType[*core.ExitError](failure)
		switch {
		case failure == nil:
		case in.outputs.areClosed(failure):
			return failure
		case exited && !in.log.json:
			fmt.Fprintf(in.log.stderr, "%s: %s\n", pods[i].Object.Name, exitLine(exit))
		default:
			in.log.failure(fault.Wrap(failure, "%s: %w", pods[i].Object.Name, failure))
		}
	}
	deciding := decidingFailure(failures)
	if deciding < 0 {
		return nil
	}
	if stopped, ok := interruptionOf(ctx); ok {
		return exitStatus(stopped.status)
	}
	return exitStatus(fault.ExitStatus(failures[deciding]))
}
