package main

import (
	"cmp"
	"context"
	_ "embed"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/runtime"
)

// rolloutScript calls @std/rollout.star, and prints what kubectl would.
//
//go:embed rollout.star
var rolloutScript string

// A rolloutCmd is the command "kstar rollout".
type rolloutCmd struct {
	action               string
	subjects             []core.Ref
	timeout              signedDuration
	revision, toRevision uint
	watch, failFast      bool
}

const rolloutUsage = "" +
	`Waits for the rollout of a Deployment, StatefulSet or DaemonSet, begins one, or takes one back, as kubectl rollout
does. The wait goes on through cuts, ends when the old pods have stopped, and says what holds it up.

Usage:
  kstar rollout status|restart|undo [flags] KIND/NAME ...
  kstar rollout status|restart|undo [flags] KIND [NAME ...|-l SELECTOR]
`

// rolloutActions are the subcommands, each with the flags that only it has.
var rolloutActions = map[string][]string{
	"status": {"timeout", "watch", "revision", "fail-fast"}, "restart": nil, "undo": {"to-revision"},
}

func defineRollout(flags *pflag.FlagSet, s *settings) command {
	c := &rolloutCmd{}
	flags.VarP(nonEmptySelector(&s.selector), "selector", "l", "take the workloads with these labels")
	flags.Var(&c.timeout, "timeout", "status: give a workload this long, and then exit with 124; 0 means no limit")
	flags.BoolVar(&c.failFast, "fail-fast", false, "status: fail as soon as a new pod crashes, or cannot start")
	flags.BoolVarP(&c.watch, "watch", "w", true, "status: with =false, only print how it stands")
	flags.UintVar(&c.revision, "revision", 0, "status: fail unless a Deployment is at this `revision`")
	flags.UintVar(&c.toRevision, "to-revision", 0, "undo: go back to this `revision`, and not to the previous one")
	return command{
		usage: rolloutUsage, likeKubectl: true, subcommands: slices.Sorted(maps.Keys(rolloutActions)),
		stopsOn: stopSignals, accept: c.accept, run: c.run,
	}
}

func (c *rolloutCmd) accept(line *commandLine) (err error) {
	const form = "write: kstar rollout status|restart|undo KIND/NAME"
	if err := line.expect(1, len(line.arguments), form); err != nil {
		return err
	}
	c.action, line.arguments = line.arguments[0], line.arguments[1:]
	if _, known := rolloutActions[c.action]; !known {
		hint := form
		if slices.Contains([]string{"history", "pause", "resume"}, c.action) {
			hint = "use kubectl rollout " + c.action
		}
		return usageError("kstar rollout has no %q", c.action).WithHint("%s", hint)
	}
	for action, flags := range rolloutActions {
		if i := slices.IndexFunc(flags, line.flags.Changed); i >= 0 && action != c.action {
			return usageError("rollout %s has no flag --%s", c.action, flags[i]).WithHint("rollout %s has it", action)
		}
	}
	if c.action != "status" {
		line.command.action = "patch"
	}
	c.subjects, err = line.subjects(form)
	for _, subject := range c.subjects {
		err = cmp.Or(err, checkRollsOut(subject.Kind))
	}
	return err
}

func checkRollsOut(kind string) error {
	res, _ := kinds.Find(kinds.Workloads, kind)
	if !slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, res.Kind) {
		return usageError("%q is no kind that has rollouts", kind).
			WithHint("write deploy/NAME, sts/NAME or ds/NAME; for another kind there is kstar wait")
	}
	return nil
}

// run takes the workloads in turn. As with kubectl, one that fails does not stop the others.
func (c *rolloutCmd) run(ctx context.Context, in *invocation) error {
	targets, err := c.targets(ctx, in)
	if err != nil {
		return err
	}
	rt := newRuntime(in.grants)
	program, err := rt.Compile(runtime.Text("kstar rollout", rolloutScript))
	if err != nil {
		return err
	}
	var failures []error
	for _, target := range targets {
		_, err := rt.Run(ctx, program, runtime.RunOptions{
			Entry: "rollout_" + c.action, Args: c.arguments(target), Stdout: in.stdout, Logger: in.log.Logger,
			Watched: in.isWatched(),
		})
		if err == nil {
			continue
		}
		failures = append(failures, withoutPlace(err))
		if ctx.Err() != nil || c.failFast || in.outputs.areClosed(err) {
			break
		}
	}
	return in.reportAllButDeciding(failures)
}

// targets returns each workload as KIND/NAME.
func (c *rolloutCmd) targets(ctx context.Context, in *invocation) (targets []string, _ error) {
	for _, subject := range c.subjects {
		if subject.Name != "" {
			targets = append(targets, subject.Kind+"/"+subject.Name)
			continue
		}
		workloads, err := in.client.List(ctx, subject.Kind, in.selection)
		if err != nil {
			return nil, err
		}
		for _, workload := range workloads {
			targets = append(targets, subject.Kind+"/"+workload.Name)
		}
	}
	if len(targets) == 0 {
		return nil, fault.New(fault.NotFound, "the namespace %s has no %s", in.client.Namespace(),
			strings.TrimSuffix(in.arguments[0]+" that matches "+in.selector, " that matches ")).
			WithHint("-n names another namespace")
	}
	return targets, nil
}

func (c *rolloutCmd) arguments(target string) map[string]any {
	args := map[string]any{"target": target}
	switch c.action {
	case "status":
		args["watch"], args["revision"], args["fail_fast"] = c.watch, c.revision, c.failFast
		if c.timeout > 0 {
			args["timeout"] = time.Duration(c.timeout)
		}
	case "undo":
		args["to_revision"] = c.toRevision
	}
	return args
}
