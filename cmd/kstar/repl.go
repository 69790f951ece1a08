package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/pflag"
	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/internal/local/tty"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/tools/repl"
	"github.com/kstar-run/kstar/runtime"
)

// prompt is the command "kstar repl".
func prompt(args []string) int {
	s := newSettings()
	flags := s.promptFlags()
	err := parseFlags(flags, args, "kstar repl --help lists the flags")
	if err == nil && s.help {
		fmt.Print("Runs statements as they are typed.\n\nUsage:\n  kstar repl [flags]\n\nFlags:\n" + flags.FlagUsages())
		return 0
	}
	if err == nil && flags.NArg() > 0 {
		err = usageError("unexpected argument %q", flags.Arg(0)).
			WithHint(`at the prompt, load("file.star", "name") reads a file`)
	}
	log := newLog(s)
	if err != nil {
		log.failure(err)
		return exitUsage
	}
	return s.connected(log, func(grants builtins.Options) int {
		rt := newRuntime(grants, append(s.libraries.modules(), helpModule())...)
		if tty.IsTerminal(os.Stdin) && tty.IsTerminal(os.Stderr) {
			return converse(rt, grants, s, log)
		}
		ctx, release := s.interruptible(log, os.Interrupt, syscall.SIGTERM)
		defer release()
		return newPrompt(rt, s, log, nil).Replay(ctx, os.Stdin)
	})
}

func (s *settings) promptFlags() *pflag.FlagSet {
	flags := newFlagSet()
	s.general.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "eval" && flag.Name != "record" {
			flags.AddFlag(flag)
		}
	})
	flags.AddFlagSet(s.connection)
	return flags
}

func converse(rt *runtime.Runtime, grants builtins.Options, s *settings, log *log) int {
	terminal := repl.OpenTerminal()
	folder, err := os.UserCacheDir()
	if err == nil {
		err = terminal.KeepHistory(filepath.Join(folder, "kstar", "history"))
	}
	if err != nil {
		log.Warn("no history is kept: " + err.Error())
	}
	if _, current, err := grants.Contexts(); err == nil && current != "" {
		fmt.Fprintf(os.Stderr, "The context is %s. ", current)
	}
	fmt.Fprintln(os.Stderr, "Tab completes, Ctrl-R searches, help() lists the builtins, and Ctrl-D ends.")
	ctx, release := s.interruptible(log, syscall.SIGTERM)
	defer release()
	return newPrompt(rt, s, log, terminal.Ask).Converse(ctx, terminal)
}

func newPrompt(rt *runtime.Runtime, s *settings, log *log, ask asker) *repl.Prompt {
	return &repl.Prompt{Runtime: rt, Console: rt.Console(s.runOptions(log, ask)), Report: log.failure,
		Show: func(value starlark.Value) error {
			if s.output.value == "text" && !data.HasLayout(value) && (groupsOf(value) == nil || !tty.IsTerminal(os.Stdout)) {
				value = starlark.String(value.String()) // so that "1" and 1 differ
			}
			return printResult(context.Background(), s.output.value, value, log)
		}}
}
