package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/run"
)

// An invocation is what a command runs with.
type invocation struct {
	*commandLine
	log    *log
	grants builtins.Options // what the flags let a script reach

	// These are set only if the command is like kubectl's.
	client    *core.Client
	selection core.Selection // what -l and -A select

	stdout, stderr io.Writer // safe for concurrent use
	outputs        *outputs
}

// invoke opens what the flags name, runs the command, and returns the exit status. No cluster is called, and no
// kubeconfig read, until a client is asked for.
func invoke(line *commandLine, log *log) int {
	s := line.settings
	if err := cmp.Or(s.record.begin(log), s.audit.open()); err != nil {
		log.failure(err)
		return exitUsage
	}
	clusters, err := connect(s, log.Logger)
	if err != nil {
		log.failure(err)
		return exitUsage
	}
	defer clusters.close()

	in := &invocation{commandLine: line, log: log, grants: builtins.Options{
		ClientFor: clusters.client, Contexts: clusters.contexts, LocalFiles: true, LocalCommands: true,
		HTTP: http.DefaultClient, ReadOnly: s.readOnly, Terminal: s.sim == "", Progress: s.showProgress(),
	}}
	ctx, release := s.interruptible(log, line.command.stopsOn)
	status := in.report(ctx, in.run(ctx))
	release()

	err = errors.Join(s.record.save(), s.audit.close())
	if err == nil && status == 0 {
		err = clusters.unanswered()
	}
	if err != nil {
		log.failure(err)
		return cmp.Or(status, exitFailure)
	}
	return status
}

func (in *invocation) run(ctx context.Context) (err error) {
	in.outputs = newOutputs(ctx.Done())
	in.stdout, in.stderr = in.outputs.to(os.Stdout), in.outputs.to(os.Stderr)
	if !in.command.likeKubectl {
		return in.command.run(ctx, in)
	}
	in.selection.Labels, in.selection.Workload, err = kinds.SplitSelector(in.selector)
	if err != nil {
		return fault.Wrap(err, "%w", err).WithHint("-l takes labels, as in app=web, or a workload, as in deploy/web")
	}
	if in.allNamespaces { // which wins over -n, as in kubectl
		in.selection.Namespace = core.AllNamespaces
	}
	ctx = (&run.State{Caller: run.CommandLine}).In(ctx)
	in.client, err = in.grants.ClientFor("")
	if err == nil {
		err = in.command.run(ctx, in)
	}
	if in.command.action == "" {
		return err
	}
	return effect.LogRefusal(ctx, &effect.Effect{Name: in.command.action, Command: in.afterDashes}, err)
}

// report prints the error with which a command has ended, if any, and returns the exit status.
func (in *invocation) report(ctx context.Context, err error) int {
	status, isStatus := errors.AsType[exitStatus](err)
	exit, exited := errors.AsType[*core.ExitError](err)
	stopped, wasStopped := interruptionOf(ctx)
	switch {
	case err == nil || isStatus:
		return int(status)
	case in.outputs.areClosed(err):
		return exitClosedOutput
	case exited && !in.log.json:
		fmt.Fprintln(in.log.stderr, exitLine(exit))
	case wasStopped && !exited:
		if !errors.Is(err, stopped) { // as it is in the error of a script
			err = fault.Wrap(err, "%w: %w", stopped, err)
		}
		in.log.failure(err)
		return stopped.status
	default:
		in.log.failure(err)
	}
	return fault.ExitStatus(err)
}

// decidingFailure returns the index of the failure that gives its status to a command that has done several things.
// That is one whose outcome is unknown, or else the first. It is -1 if all are nil.
func decidingFailure(failures []error) int {
	if i := slices.IndexFunc(failures, func(err error) bool { return fault.Is(err, fault.Lost) }); i >= 0 {
		return i
	}
	return slices.IndexFunc(failures, func(err error) bool { return err != nil })
}

// reportAllButDeciding prints the failures other than the deciding one, which it returns for the command to end with.
func (in *invocation) reportAllButDeciding(failures []error) error {
	deciding := decidingFailure(failures)
	if deciding < 0 {
		return nil
	}
	for i, failure := range failures {
		if failure != nil && i != deciding {
			in.log.failure(failure)
		}
	}
	return failures[deciding]
}

// withoutPlace returns the error of a script that the user has not written, without its place in that.
func withoutPlace(err error) error { return fault.Wrap(err, "%w", errors.Unwrap(err)) }

// exitLine is worded as kubectl's, for the scripts that look for it.
func exitLine(exit *core.ExitError) string {
	line := fmt.Sprintf("command terminated with exit code %d", exit.ExitCode())
	if exit.Hint() != "" {
		return line + " (" + exit.Hint() + ")"
	}
	return line
}

// withTimeout returns ctx with a timeout, unless that is zero. It also ends the wait for an output that no one reads.
func (in *invocation) withTimeout(ctx context.Context, timeout durationValue) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return ctx, func() {}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(timeout))
	in.outputs.writes.Stopping = ctx.Done()
	return ctx, cancel
}
