package main

import (
	"context"
	_ "embed"
	"errors"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/runtime"
)

// statusScript is in Starlark so that the table and the report are the very ones that scripts get.
//
//go:embed status.star
var statusScript string

// A statusVerb is the command "kstar status".
type statusVerb struct {
	target        string
	selector      selectorValue
	allNamespaces bool
	output        choiceValue
}

func (*statusVerb) usage() string {
	return `Prints a table of pods. For one pod, workload or Service it explains what is wrong, and exits with 1
unless that is ready.

Usage:
  kstar status [flags] [POD|TYPE/NAME]
`
}

func (v *statusVerb) define(flags *pflag.FlagSet, _ *settings) {
	v.output = choiceOf("text", "json", "yaml")
	flags.VarP(&v.selector, "selector", "l", "list the pods with these labels")
	defineAllNamespaces(flags, &v.allNamespaces)
	flags.VarP(&v.output, "output", "o", "how to print the pods' statuses")
}

func (v *statusVerb) accept(line commandLine) error {
	if err := line.expect(0, 1, "kstar status [POD|TYPE/NAME]"); err != nil || len(line.arguments) == 0 {
		return err
	}
	if v.target = line.arguments[0]; v.selector != "" || v.allNamespaces {
		return usageError("%s is named beside -l or -A", v.target).WithHint("leave out one of them")
	}
	return nil
}

func (v *statusVerb) run(ctx context.Context, in *invocation) error {
	rt := newRuntime(in.grants)
	program, err := rt.Compile(runtime.Text("status", statusScript))
	if err != nil {
		return err
	}
	options := runtime.RunOptions{
		Entry: "table", Args: map[string]any{"selector": string(v.selector), "scope": namespaceFor(v.allNamespaces)},
		Logger: in.log.Logger,
	}
	if v.target != "" {
		options.Entry, options.Args = "report", map[string]any{"target": v.target, "as_text": v.output.value == "text"}
	}
	result, err := rt.Run(ctx, program, options)
	if err != nil { // without its place in a script that the user has not written
		return fault.Wrap(err, "%s", errors.Unwrap(err))
	}
	if err := printResult(ctx, v.output.value, result.Value, in.log); errors.Is(err, syscall.EPIPE) {
		return reported(exitClosedOutput)
	} else if err != nil || result.ExitCode == 0 {
		return err
	}
	return reported(result.ExitCode)
}
