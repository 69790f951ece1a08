package testrun

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/runtime"
)

// A runbook is a script with what its command line would say.
type runbook struct {
	program  *runtime.Program
	args     map[string]any
	options  core.Options
	recovery runtime.Recovery
	decisions
}

// decisions are a person's word on the record of an earlier attempt.
type decisions struct{ redo, skip, accept []string }

// An ending is what one process of kstar has left behind.
type ending struct {
	result         runtime.Result
	failure        *runtime.Error
	stdout, stderr string
	wasKilled      bool
}

func (e ending) failedWith(cause error) bool { return e.failure != nil && errors.Is(e.failure, cause) }

// exitKilled is what a shell gives for a process that SIGKILL has ended.
const exitKilled = 137

// attempt runs a runbook as one process would, with a client of its own.
func (s *stage) attempt(ctx context.Context, book runbook, current *runbookRun) (ending, error) {
	in := &injector{stage: s, run: current}
	if book.options.Namespace == "" {
		in.rights = s.options.Rights.NewRun(defaultNamespace)
	} else {
		in.rights = s.options.Rights.NewRun("")
	}
	var ownOut, ownErr output
	stdout, stderr := in.whileAlive(io.MultiWriter(&ownOut, s.output)), in.whileAlive(io.MultiWriter(&ownErr, s.output))
	book.options.Logger = s.noticeLogger(current, stderr, in.whileAlive(s.output))
	k := &kubeconfig{clusters: s.clusters, current: book.options.ContextName}
	k.connect = func(cluster *sim.Cluster, key, contextName string) (*core.Client, error) {
		options := book.options
		options.ContextName = contextName
		return s.connect(in.link(cluster, key, contextName), options)
	}
	client, err := k.client("")
	if err != nil {
		return ending{}, err
	}
	ctx, in.stop = context.WithCancelCause(effect.WithObserver(current.follow(ctx, book.options.Logger), in.observe))
	defer in.stop(nil)
	s.locked(func() { s.running[in] = true })
	defer s.locked(func() { delete(s.running, in) })

	args := maps.Clone(book.args)
	for name, value := range args { // a list is the attempt's own to change
		args[name], _ = flagValue(value.(starlark.Value)) //nolint:forcetypeassert // it has been through flagValue
	}
	var end ending
	end.result, err = s.runtime(k, client, book.options.ReadOnly).Run(ctx, book.program, runtime.RunOptions{
		Args: args, Stdout: stdout, Stderr: stderr, Logger: s.options.NewLogger(stderr), Confirm: s.confirm,
		Grace: run.CommandLineGrace, Recovery: book.recovery, Redo: book.redo, Skip: book.skip, Accept: book.accept,
	})
	end.failure, _ = errors.AsType[*runtime.Error](err)
	if in.isDead.Load() {
		end = ending{result: runtime.Result{Value: starlark.None, ExitCode: exitKilled}, wasKilled: true}
		current.update(func() { current.mistake = nil }) // of a deferred call that would never have begun
		_, _ = io.WriteString(s.output, "(the runbook has been killed)\n")
	}
	printed, err := data.EncodeText(end.result.Value)
	if err != nil {
		return end, fmt.Errorf("cannot print the runbook's result: %w", err)
	}
	_, _ = stdout.Write(printed) // to memory
	if end.failure != nil {
		_, _ = io.WriteString(stderr, end.failure.Report())
	}
	end.stdout, end.stderr = ownOut.String(), ownErr.String()
	return end, nil
}
