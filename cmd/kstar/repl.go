package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/pflag"
	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/local/tty"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/tools/repl"
)

const replUsage = `Runs statements as they are typed.

Usage:
  kstar repl [flags]
`

func defineREPL(flags *pflag.FlagSet, s *settings) command {
	onlyForScripts := []string{"eval", "dry-run", "record", "resume", "roll-back", "restart", "redo", "skip", "accept"}
	s.general.VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains(onlyForScripts, flag.Name) {
			flags.AddFlag(flag)
		}
	})
	flags.AddFlagSet(s.connection)
	if tty.IsTerminal(os.Stdin) && tty.IsTerminal(os.Stderr) { // where Ctrl-C ends only a statement
		return command{usage: replUsage, stopsOn: []os.Signal{syscall.SIGTERM}, accept: acceptREPL, run: converse}
	}
	return command{usage: replUsage, stopsOn: stopSignals, accept: acceptREPL, run: replay}
}

func acceptREPL(line *commandLine) error {
	return cmp.Or(line.expect(0, 0, `at the prompt, load("file.star", "name") reads a file`), line.inheritLibraries())
}

func replay(ctx context.Context, in *invocation) error {
	return exitStatus(newPrompt(in, nil).Replay(ctx, os.Stdin))
}

func converse(ctx context.Context, in *invocation) error {
	terminal := repl.OpenTerminal()
	folder, err := os.UserCacheDir()
	if err == nil {
		err = terminal.KeepHistory(filepath.Join(folder, "kstar", "history"))
	}
	if err != nil {
		in.log.Warn("no history is kept: " + err.Error())
	}
	if _, current, err := in.grants.Contexts(); err == nil && current != "" {
		fmt.Fprintf(os.Stderr, "The context is %s. ", current)
	}
	fmt.Fprintln(os.Stderr, "Tab completes, Ctrl-R searches, help() lists the builtins, and Ctrl-D ends.")
	return exitStatus(newPrompt(in, terminal.Ask).Converse(ctx, terminal))
}

func newPrompt(in *invocation, ask asker) *repl.Prompt {
	rt := newRuntime(in.grants, append(in.libraries.modules(), helpModule(in.libraries))...)
	show := func(value starlark.Value) error {
		if in.output.value == "text" && !data.HasLayout(value) && (groupsOf(value) == nil || !tty.IsTerminal(os.Stdout)) {
			value = starlark.String(value.String()) // so that "1" and 1 differ
		}
		return in.printResult(context.Background(), value)
	}
	return &repl.Prompt{Runtime: rt, Console: rt.Console(in.runOptions(ask)), Report: in.log.failure, Show: show}
}
