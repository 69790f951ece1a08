package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/data"
	"github.com/kstar-run/kstar/runtime"
)

// run is the command "kstar run".
func run(args []string) int {
	s := newSettings()
	var clusters connection // known once the flags are
	rt := runtime.New(runtime.Options{
		Modules: builtins.Modules(builtins.Options{
			ClientFor:  func(contextName string) (*core.Client, error) { return clusters.client(contextName) },
			Contexts:   func() ([]string, string, error) { return clusters.contexts() },
			LocalFiles: true, LocalCommands: true, HTTP: http.DefaultClient,
		}),
		LookupEnv: os.LookupEnv,
	})

	program, mainArgs, err := prepare(rt, s, args)
	log := newLog(s)
	if err != nil {
		log.failure(err)
		return exitUsage
	}
	if program == nil {
		return 0
	}
	if clusters, err = connect(s, log.Logger); err != nil {
		log.failure(err)
		return exitUsage
	}
	defer clusters.close()

	var printed io.Writer = os.Stdout
	if s.output.value != "text" {
		printed = os.Stderr // stdout is the result's alone
	}
	ctx, release := interruptible(time.Duration(s.deadline), log)
	defer release()
	result, err := rt.Run(ctx, program, runtime.RunOptions{Args: mainArgs, Stdout: printed, Stderr: os.Stderr, Logger: log.Logger, Confirm: confirmer(s.yes, log)})
	if err == nil || result.Value != starlark.None {
		if printErr := printResult(s.output.value, result.Value); printErr != nil && err == nil {
			err, result.ExitCode = printErr, max(result.ExitCode, exitFailure)
		}
	}
	if errors.Is(err, syscall.EPIPE) { // as in "kstar run x.star | head"
		return exitSignal + int(syscall.SIGPIPE)
	}
	if err != nil {
		log.failure(err)
	}
	return result.ExitCode
}

// prepare reads the command line and compiles the script. After showing help, the program is nil.
func prepare(rt *runtime.Runtime, s *settings, args []string) (*runtime.Program, map[string]any, error) {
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
	}
	program, err := rt.Compile(source)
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

func printResult(format string, value starlark.Value) error {
	var encoded []byte
	var err error
	switch format {
	case "json":
		encoded, err = data.EncodeJSON(value, "  ")
		encoded = append(encoded, '\n')
	case "yaml":
		encoded, err = data.EncodeYAML(value)
	default:
		encoded, err = data.EncodeText(value)
	}
	if err == nil && len(encoded) > 0 {
		_, err = os.Stdout.Write(encoded)
	}
	if err != nil {
		return fmt.Errorf("cannot print the script's result: %w", err)
	}
	return nil
}
