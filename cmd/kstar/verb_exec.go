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
	"github.com/kstar-run/kstar/internal/cluster/lookup"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/capture"
	"github.com/kstar-run/kstar/internal/run/clock"
)

// maxPodsAtOnce bounds the connections of exec -l.
const maxPodsAtOnce = 256

// An execVerb is the command "kstar exec".
type execVerb struct {
	input      inputFlags
	options    core.ExecOptions
	target     core.Target
	selector   selectorValue
	id         string
	timeout    durationValue
	podTimeout durationValue
	// awaitsContainer is whether to wait for a container to run, and not only for a workload to have a pod.
	awaitsContainer bool
}

func (*execVerb) usage() string {
	return `Runs a command in a container, as kubectl exec does, and exits with its code. If that is not known, as after
a cut connection, it exits with 255.

Usage:
  kstar exec [flags] POD|TYPE/NAME -- COMMAND [ARGUMENT ...]
  kstar exec [flags] -l SELECTOR -- COMMAND [ARGUMENT ...]
`
}

func (v *execVerb) define(flags *pflag.FlagSet, s *settings) {
	v.podTimeout = durationValue(time.Minute)
	v.input.define(flags, s)
	flags.StringVarP(&v.options.Container, "container", "c", "", "the container's `name`")
	flags.Var(&v.podTimeout, "pod-running-timeout",
		"how long to wait for a workload to have a pod, and if given also for the container to run")
	flags.VarP(&v.selector, "selector", "l", "run in every pod that matches, and put its name before each line")
	flags.Var((*envValue)(&v.options.Env), "env", "set a variable, or pass on kstar's own; may be repeated")
	flags.Var(&v.timeout, "timeout", "give up after this long, and exit with 124")
	flags.BoolVar(&v.options.Resumable, "resumable", false, "survive broken connections")
	flags.StringVar(&v.id, "id", "", "start the command under this `id`, or join it if that has been done")
	flags.AddFlag(s.general.Lookup("verify"))
}

func (v *execVerb) accept(line commandLine) error {
	const form = "write: kstar exec POD -- COMMAND"
	targets := 1
	if v.selector != "" {
		targets = 0
	}
	switch {
	case line.command == nil && len(line.arguments) > targets:
		return usageError("-- is missing before the command").WithHint(form)
	case len(line.arguments) > targets:
		return usageError("unexpected argument %q before --", line.arguments[targets]).
			WithHint("name one pod, or select several with -l")
	case len(line.arguments) < targets:
		return usageError("no pod is named").WithHint(form)
	case len(line.command) == 0:
		return usageError("no command is given").WithHint(form)
	case line.flags.Changed("id") && v.id == "":
		return usageError("--id is empty")
	case targets == 1:
		v.target.Name = line.arguments[0]
	}
	v.options.Command, v.awaitsContainer = line.command, line.flags.Changed("pod-running-timeout")
	return cmp.Or(v.input.accept(line), line.refuseTogether("selector", "stdin", "tty"),
		line.refuseTogether("tty", "resumable", "id"))
}

func (v *execVerb) run(ctx context.Context, in *invocation) error {
	ctx, cancel := in.limited(ctx, v.timeout)
	defer cancel()
	if v.selector != "" {
		return v.runEverywhere(ctx, in)
	}
	return v.input.connect(ctx, in.log, func(stdin io.Reader, terminal *core.Terminal) error {
		options := v.options
		options.Stdin, options.Stdout, options.Stderr, options.Terminal = stdin, in.stdout, in.stderr, terminal
		return v.runOnceThereIsAPod(ctx, in, v.target, options)
	})
}

func (v *execVerb) runOnceThereIsAPod(
	ctx context.Context, in *invocation, target core.Target, options core.ExecOptions,
) error {
	for began, told := time.Now(), false; ; told = true {
		err := v.runIn(ctx, in.client, target, options)
		mayCome := errors.Is(err, lookup.ErrNoPods) || v.awaitsContainer && errors.Is(err, lookup.ErrNotRunning)
		if !mayCome || time.Since(began) >= time.Duration(v.podTimeout) {
			return err
		}
		if !told {
			in.log.Info(fmt.Sprintf("%v; waiting for up to %s", err, &v.podTimeout))
		}
		if clock.Sleep(ctx, time.Second/2) != nil {
			return fault.Interrupted(ctx, "before the command was started: %v", err)
		}
	}
}

func (v *execVerb) runIn(ctx context.Context, client *core.Client, target core.Target, o core.ExecOptions) error {
	if v.id == "" {
		_, err := client.Exec(ctx, target, o)
		return err
	}
	process, err := client.Start(ctx, target,
		core.StartOptions{ID: v.id, Command: o.Command, Container: o.Container, Env: o.Env, Stdin: o.Stdin})
	if err == nil {
		_, err = process.Wait(ctx, core.WaitOptions{Stdout: o.Stdout, Stderr: o.Stderr})
	}
	return err
}

// runEverywhere tells of each failure. Its status is that of one whose outcome is unknown, or else of the first.
func (v *execVerb) runEverywhere(ctx context.Context, in *invocation) error {
	pods, err := v.selector.pods(ctx, in.client)
	if err != nil {
		return err
	}
	failures, turns := make([]error, len(pods)), make(chan struct{}, maxPodsAtOnce)
	var running sync.WaitGroup
	for i, pod := range pods {
		turns <- struct{}{}
		running.Go(func() {
			defer func() { <-turns }()
			stdout := &capture.Prefixer{To: in.stdout, Prefix: pod.Object.Name + ": "}
			stderr := &capture.Prefixer{To: in.stderr, Prefix: stdout.Prefix}
			options := v.options
			options.Stdout, options.Stderr = stdout, stderr
			failures[i] = cmp.Or(v.runOnceThereIsAPod(ctx, in, targetOf(pod), options), stdout.Flush(), stderr.Flush())
		})
	}
	running.Wait()

	var worst error
	for i, failure := range failures {
		exit, exited := errors.AsType[*core.ExitError](failure)
		switch {
		case failure == nil:
			continue
		case in.outputIsClosed(failure):
			return failure
		case exited && !in.log.json:
			fmt.Fprintf(in.log.stderr, "%s: %s\n", pods[i].Object.Name, exitLine(exit))
		default:
			in.log.failure(fault.Wrap(failure, "%s: %w", pods[i].Object.Name, failure))
		}
		if worst == nil || fault.Is(failure, fault.Lost) {
			worst = failure
		}
	}
	if worst == nil {
		return nil
	}
	return reported(fault.ExitStatus(worst))
}
