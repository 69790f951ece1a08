package main

import (
	"embed"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/internal/tools/reference"
	"github.com/kstar-run/kstar/runtime"
)

//go:embed completion
var shellScripts embed.FS

// completion is the command "kstar completion".
func completion(args []string) int {
	script, err := shellScripts.ReadFile("completion/kstar." + strings.Join(args, " "))
	if err != nil {
		return explainUsage(args, "Prints a script that completes kstar's command line. Its first lines say where "+
			"it goes.\n\nUsage:\n  kstar completion bash|zsh|fish\n")
	}
	fmt.Print(string(script))
	return 0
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
	s := newSettings()
	flags := s.flagsOf(before[0])
	switch {
	case before[0] == "doc":
		return reference.Names(documented())
	case before[0] == "completion":
		return []string{"bash", "fish", "zsh"}
	case before[0] == "run":
		flags = s.runFlagsAfter(before[1:])
	case verbs()[before[0]] != nil && slices.Contains(before, "--"):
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
	}
	slices.Sort(all)
	return all
}

// runFlagsAfter returns kstar's flags, and the script's if args name one. That is compiled, and not run.
func (s *settings) runFlagsAfter(args []string) *pflag.FlagSet {
	flags := newFlagSet()
	for _, arg := range args {
		if info, err := os.Stat(arg); err != nil || !info.Mode().IsRegular() { //nolint:gosec // the user's choice
			continue
		}
		if program, err := newRuntime(builtins.Options{}).Compile(runtime.File(arg)); err == nil {
			if script, err := newScriptFlags(program, s); err == nil {
				flags.AddFlagSet(script.flags)
			}
		}
	}
	flags.AddFlagSet(s.general)
	flags.AddFlagSet(s.connection)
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

// flagsOf returns all the flags of a command.
func (s *settings) flagsOf(command string) *pflag.FlagSet {
	switch command {
	case "check":
		return newCheckSettings().flags
	case "lsp":
		return newServerSettings().flags
	case "test":
		tests, _ := parseTestSettings(nil)
		return tests.flags
	case "repl":
		return s.promptFlags()
	case "run":
		return s.runFlagsAfter(nil)
	}
	if v := verbs()[command]; v != nil {
		_, _, flags := s.verbFlags(v)
		return flags
	}
	return newFlagSet()
}
