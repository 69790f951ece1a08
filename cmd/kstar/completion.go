package main

import (
	"context"
	"embed"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kstar-run/kstar/internal/tools/reference"
)

//go:embed completion
var shellScripts embed.FS

const completionUsage = `Prints a script that completes kstar's command line. Its first lines say where it goes.

Usage:
  kstar completion bash|zsh|fish
`

func defineCompletion(*pflag.FlagSet, *settings) command {
	return command{usage: completionUsage, unparsed: true, run: func(_ context.Context, in *invocation) error {
		script, err := shellScripts.ReadFile("completion/kstar." + strings.Join(in.arguments, " "))
		if err != nil {
			return in.explainUsage()
		}
		fmt.Print(string(script))
		return nil
	}}
}

// complete is what those scripts call, with the words up to the cursor. If it prints no candidates, they offer files.
func complete(words []string) int {
	if len(words) == 0 {
		return exitUsage
	}
	before, current := words[:len(words)-1], words[len(words)-1]
	if home, err := os.UserHomeDir(); err == nil { // the shells pass words as they are typed
		for i, word := range before {
			before[i] = strings.Replace(word, "~/", home+"/", 1)
		}
	}
	for _, candidate := range candidates(before, current) {
		if strings.HasPrefix(candidate, current) {
			fmt.Println(candidate)
		}
	}
	return 0
}

func candidates(before []string, current string) (all []string) {
	if len(before) == 0 {
		return commandNames()
	}
	if !isCommand(before[0]) {
		return nil
	}
	s := newSettings()
	line := s.commandLine(before[0])
	flags := line.flags
	switch {
	case line.name == "doc" && !strings.HasPrefix(current, "-") && before[len(before)-1] != "--lib":
		inherited, _ := s.libraries.withInherited() // the command itself reports a mistake
		return reference.Names(append(documented(), inherited.modules()...))
	case line.name == "completion":
		return []string{"bash", "fish", "zsh"}
	case line.name == "run":
		flags = s.scriptFlagsAmong(before[1:])
		flags.AddFlagSet(line.flags)
	case line.command.likeKubectl && slices.Contains(before, "--"):
		return nil
	}
	_ = flags.Parse(before[1:]) // for --kubeconfig, as far as it goes

	if flag := flagFor(flags, before[len(before)-1]); flag != nil && flag.NoOptDefVal == "" {
		return s.valuesOf(flag)
	}
	if name, _, joined := strings.Cut(current, "="); joined && flagFor(flags, name) != nil {
		for _, value := range s.valuesOf(flagFor(flags, name)) {
			all = append(all, name+"="+value)
		}
	} else if strings.HasPrefix(current, "-") {
		flags.VisitAll(func(flag *pflag.Flag) { all = append(all, "--"+flag.Name) })
	} else if flags.NArg() == 0 {
		all = line.command.subcommands
	}
	slices.Sort(all)
	return all
}

// scriptFlagsAmong returns the flags of the script that args name, if any. That is compiled, and not run.
func (s *settings) scriptFlagsAmong(args []string) *pflag.FlagSet {
	flags := newFlagSet()
	for _, arg := range args {
		info, err := os.Stat(arg) //nolint:gosec // the user's choice
		if isFile := err == nil && info.Mode().IsRegular(); !isFile && !strings.HasPrefix(arg, "@") {
			continue
		}
		if program, err := (&scriptSource{path: arg}).compile(s.libraries); err == nil {
			if script, err := newScriptFlags(program, s); err == nil {
				flags.AddFlagSet(script.flags)
			}
		}
	}
	return flags
}

// valuesOf asks no cluster, so that Tab never hangs or starts a login.
func (s *settings) valuesOf(flag *pflag.Flag) []string {
	if choice, ok := flag.Value.(*choiceValue); ok {
		return choice.choices
	}
	if flag.Name != "context" {
		return nil
	}
	names, _, _ := (&clusters{settings: s}).contexts()
	return names
}
