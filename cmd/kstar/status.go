package main

import (
	"context"
	_ "embed"

	"github.com/spf13/pflag"

	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/runtime"
)

// statusScript is in Starlark so that the table and the report are the very ones that scripts get.
//
//go:embed status.star
var statusScript string

const statusUsage = "" +
	`Prints a table of pods. For one pod, workload, Service or node it explains what is wrong, and exits
with 1 unless that is ready.

Usage:
  kstar status [flags] [POD|TYPE/NAME|node/NAME]
`

func defineStatus(flags *pflag.FlagSet, s *settings) command {
	s.output = choiceOf("text", "json", "yaml")
	flags.VarP(nonEmptySelector(&s.selector), "selector", "l", "list the pods with these labels")
	flags.BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "look in all namespaces")
	flags.VarP(&s.output, "output", "o", "how to print the pods' statuses")
	return command{usage: statusUsage, likeKubectl: true, stopsOn: stopSignals, accept: acceptStatus, run: showStatus}
}

func acceptStatus(line *commandLine) error {
	if err := line.expect(0, 1, "write: kstar status [POD|TYPE/NAME]"); err != nil {
		return err
	}
	if len(line.arguments) == 1 && (line.selector != "" || line.allNamespaces) {
		return usageError("%s is named beside -l or -A", line.arguments[0]).WithHint("leave out one of them")
	}
	return nil
}

func showStatus(ctx context.Context, in *invocation) error {
	if len(in.arguments) > 0 || in.selector != "" {
		return printStatus(ctx, in)
	}
	check := startCreationCheck(ctx, in.client, in.selection.Namespace)
	defer check.stop()
	if err := printStatus(ctx, in); err != nil {
		return err
	}
	check.warn(in.log)
	return nil
}

// printStatus prints the table or the report.
func printStatus(ctx context.Context, in *invocation) error {
	rt := newRuntime(in.grants)
	program, err := rt.Compile(runtime.Text("status", statusScript))
	if err != nil {
		return err
	}
	options := runtime.RunOptions{
		Entry: "table", Args: map[string]any{"selector": in.selector, "scope": in.selection.Namespace},
		Logger: in.log.Logger,
	}
	if len(in.arguments) == 1 {
		var workloads []string
		for _, resource := range kinds.Workloads {
			workloads = append(workloads, resource.Kind)
		}
		options.Entry = "report"
		options.Args = map[string]any{
			"target": in.arguments[0], "as_text": in.output.value == "text", "workloads": workloads,
		}
	}
	result, err := rt.Run(ctx, program, options)
	if err != nil {
		return withoutPlace(err)
	}
	if err := in.printResult(ctx, result.Value); err != nil || result.ExitCode == 0 {
		return err
	}
	return exitStatus(result.ExitCode)
}
