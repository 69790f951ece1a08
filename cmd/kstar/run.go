package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/runtime"
)

// A runCmd is the command "kstar run".
type runCmd struct {
	path   string // empty with -e
	script *scriptFlags
}

const runUsage = `Usage:
  kstar run [flags] SCRIPT [script flags]
  kstar run [flags] @LIBRARY/SCRIPT [script flags]
  kstar run [flags] -e CODE [script flags]

Flags, on either side of the script:
%s
Connection flags, as kubectl's:
%s`

const runFlagsHint = "kstar run --help lists kstar's flags, and kstar run SCRIPT --help those that go after the script"

// defineRun leaves the arguments unparsed, as only the script says which flags there are after its name.
func defineRun(flags *pflag.FlagSet, s *settings) command {
	c := &runCmd{}
	flags.AddFlagSet(s.general)
	flags.AddFlagSet(s.connection)
	return command{unparsed: true, stopsOn: stopSignals, accept: c.accept, run: c.run}
}

// accept reads the command line and compiles the script.
func (c *runCmd) accept(line *commandLine) error {
	path, rest, err := parseUpToScript(line)
	if err != nil {
		return err
	}
	c.path = path
	script := &scriptSource{path: path, code: line.code}
	program, err := script.compile(line.libraries)
	// Until the script has compiled, no one knows whether a --lib after its name is one of its own flags.
	if (err != nil || !hasParam(program, "lib")) && line.libraries.takeFrom(rest) {
		program, err = script.compile(line.libraries)
	}
	if err != nil {
		return err
	}

	c.script, err = newScriptFlags(program, line.settings)
	if err != nil {
		return err
	}
	if err := c.script.parse(line.settings, rest); err != nil {
		return err
	}
	if !line.help {
		return cmp.Or(line.recovery.check(), line.checkPreview())
	}
	fmt.Print(c.script.usage(cmp.Or(path, "-e CODE")))
	return exitStatus(0)
}

func hasParam(program *runtime.Program, name string) bool {
	return slices.ContainsFunc(program.Params(), func(param runtime.Param) bool { return param.Name == name })
}

// parseUpToScript reads the flags before the script, and returns its path, which is empty with -e,
// and the arguments after it.
func parseUpToScript(line *commandLine) (path string, rest []string, _ error) {
	// The code stands where a path would, so what follows it is the script's.
	args, end := line.arguments, len(line.arguments)
	isEval := func(arg string) bool { return strings.HasPrefix(arg, "-e") || strings.HasPrefix(arg, "--eval") }
	if i := slices.IndexFunc(args, isEval); i >= 0 {
		end = i + 1
		if args[i] == "-e" || args[i] == "--eval" {
			end = min(i+2, len(args))
		}
	}
	line.flags.SetInterspersed(false)
	if err := parseFlags(line.flags, args[:end], runFlagsHint); err != nil {
		return "", nil, err
	}
	rest = slices.Concat(line.flags.Args(), args[end:])
	switch {
	case line.flags.Changed("eval"):
		return "", rest, nil
	case len(rest) > 0 && rest[0] != "":
		return rest[0], rest[1:], nil
	case line.help:
		fmt.Printf(runUsage, line.general.FlagUsages(), line.connection.FlagUsages())
		return "", nil, exitStatus(0)
	}
	return "", nil, usageError("no script given").WithHint("write: kstar run SCRIPT, or kstar run -e CODE")
}

func (c *runCmd) run(ctx context.Context, in *invocation) error {
	for _, p := range c.script.program.Warnings() {
		in.log.Warn(strings.TrimSuffix(fmt.Sprintf("%s:%d:%d: %s; %s", p.File, p.Line, p.Column, p.Message, p.Hint), "; "))
	}
	if strings.HasPrefix(c.path, "@std/") && !slices.Contains(c.script.program.Functions(), "main") {
		in.log.Warn(fmt.Sprintf("%s has no main, and only defines functions; kstar doc %[1]s lists them", c.path))
	}
	options := in.runOptions(askOnStderr())
	options.Args, options.Words = c.script.args, c.script.words
	options.Recovery, options.Accept = in.recovery.chosen(), in.recovery.accept
	options.Redo, options.Skip = in.recovery.redo, in.recovery.skip
	if in.dryRun {
		return in.preview(ctx, c.script.program, options)
	}
	result, err := newRuntime(in.grants).Run(in.record.observe(ctx), c.script.program, options)
	if err == nil || result.Value != starlark.None {
		printErr := in.printResult(ctx, result.Value)
		if stopped, ok := interruptionOf(ctx); ok && printErr != nil && err == nil {
			err, result.ExitCode = fmt.Errorf("%w: %w", stopped, printErr), stopped.status
		} else if printErr != nil && err == nil {
			err, result.ExitCode = printErr, max(result.ExitCode, exitFailure)
		}
	}
	if errors.Is(err, syscall.EPIPE) { // as in "kstar run x.star | head"
		return exitStatus(exitClosedOutput)
	}
	if err != nil {
		in.log.failure(err)
	}
	return exitStatus(result.ExitCode)
}

// newRuntime returns one that has all of the command line's names, whatever is granted.
func newRuntime(grants builtins.Options, extra ...runtime.Module) *runtime.Runtime {
	return runtime.New(runtime.Options{Modules: append(builtins.Modules(grants), extra...), LookupEnv: os.LookupEnv})
}

func (in *invocation) runOptions(ask asker) runtime.RunOptions {
	options := runtime.RunOptions{
		Stdout: os.Stdout, Stderr: os.Stderr, Logger: in.log.Logger, Confirm: confirmer(in.yes, in.log, ask),
		Watched: in.isWatched(), Grace: time.Duration(in.grace),
	}
	if in.output.value == "json" || in.output.value == "yaml" {
		options.Stdout = os.Stderr // stdout is the result's alone
	}
	return options
}
