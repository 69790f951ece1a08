package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/internal/local/files"
	"github.com/kstar-run/kstar/runtime"
)

// runCommand is the command "kstar run".
func runCommand(args []string) int {
	s := newSettings()
	program, mainArgs, err := prepare(s, args)
	log := newLog(s)
	if err != nil {
		log.failure(err)
		return exitUsage
	}
	if program == nil {
		return 0
	}
	for _, p := range program.Warnings() {
		log.Warn(strings.TrimSuffix(fmt.Sprintf("%s:%d:%d: %s; %s", p.File, p.Line, p.Column, p.Message, p.Hint), "; "))
	}
	return s.connected(log, func(grants builtins.Options) int {
		return execute(newRuntime(grants), program, mainArgs, s, log)
	})
}

// newRuntime returns one that has all of the command line's names, whatever is granted.
func newRuntime(grants builtins.Options, extra ...runtime.Module) *runtime.Runtime {
	return runtime.New(runtime.Options{Modules: append(builtins.Modules(grants), extra...), LookupEnv: os.LookupEnv})
}

// connected returns the status of work, which gets what the flags grant.
func (s *settings) connected(log *log, work func(builtins.Options) int) int {
	var clusters connection
	err := cmp.Or(s.record.begin(log), s.audit.open())
	if err == nil {
		clusters, err = connect(s, log.Logger)
	}
	if err != nil {
		log.failure(err)
		return exitUsage
	}
	defer clusters.close()
	status := work(builtins.Options{
		ClientFor: clusters.client, Contexts: clusters.contexts, LocalFiles: true, LocalCommands: true,
		HTTP: s.record.httpClient(), ReadOnly: s.readOnly, Terminal: s.sim == "", Progress: s.showProgress(),
	})
	if err := errors.Join(s.record.save(), s.audit.close()); err != nil {
		log.failure(err)
		return cmp.Or(status, exitFailure)
	}
	if err := clusters.verdict(); err != nil && status == 0 {
		log.failure(err)
		return exitFailure
	}
	return status
}

func (s *settings) runOptions(log *log, ask asker) runtime.RunOptions {
	options := runtime.RunOptions{
		Stdout: os.Stdout, Stderr: os.Stderr, Logger: log.Logger, Confirm: confirmer(s.yes, log, ask),
		Watched: s.isWatched(), Grace: time.Duration(s.grace),
	}
	if s.output.value == "json" || s.output.value == "yaml" {
		options.Stdout = os.Stderr // stdout is the result's alone
	}
	return options
}

func execute(rt *runtime.Runtime, program *runtime.Program, mainArgs map[string]any, s *settings, log *log) int {
	ctx, release := s.interruptible(log, os.Interrupt, syscall.SIGTERM)
	defer release()
	options := s.runOptions(log, askOnStderr())
	options.Args, options.Words = mainArgs, s.words
	result, err := rt.Run(s.record.observe(ctx), program, options)
	if err == nil || result.Value != starlark.None {
		printErr := printResult(ctx, s.output.value, result.Value, log)
		if stopped, ok := errors.AsType[interruption](context.Cause(ctx)); ok && printErr != nil && err == nil {
			err, result.ExitCode = fmt.Errorf("%w: %w", stopped, printErr), stopped.status
		} else if printErr != nil && err == nil {
			err, result.ExitCode = printErr, max(result.ExitCode, exitFailure)
		}
	}
	if errors.Is(err, syscall.EPIPE) { // as in "kstar run x.star | head"
		return exitClosedOutput
	}
	if err != nil {
		log.failure(err)
	}
	return result.ExitCode
}

// prepare reads the command line and compiles the script. After showing help, the program is nil.
func prepare(s *settings, args []string) (*runtime.Program, map[string]any, error) {
	path, rest, err := s.parseUpToScript(args)
	if errors.Is(err, pflag.ErrHelp) {
		fmt.Print(s.usage())
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}

	source := runtime.File(path)
	switch path {
	case "":
		path, source.Path, source.Text = "-e CODE", "<eval>", strings.NewReader(s.code)
	case "-":
		source.Path, source.Text = "<stdin>", os.Stdin
		files.MarkRead(os.Stdin)
	}
	compile := func() (*runtime.Program, error) {
		return newRuntime(builtins.Options{}, s.libraries.modules()...).Compile(source)
	}
	program, err := compile()
	// Until the script has compiled, no one knows whether a --lib after its name is one of its own flags.
	if err != nil && path != "-" && s.libraries.takeFrom(rest) {
		program, err = compile()
	}
	if err != nil {
		return nil, nil, err
	}

	flags, err := newScriptFlags(program, s)
	if err != nil {
		return nil, nil, err
	}
	mainArgs, err := flags.parse(s, rest)
	if err == nil && s.help {
		fmt.Print(flags.usage(path))
		return nil, nil, nil
	}
	return program, mainArgs, err
}
