// Command kstar runs Starlark scripts that operate on Kubernetes pods.
package main

import (
	"fmt"
	"log/slog"
	"maps"
	"os"
	goruntime "runtime"
	"runtime/debug"
	"slices"
	"strings"
	_ "time/tzdata" // for machines and images that have none

	"go.starlark.net/starlark"
	"k8s.io/klog/v2"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/spell"
	"github.com/kstar-run/kstar/internal/script/data"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

const usage = `kstar runs Starlark scripts that operate on Kubernetes pods.

Usage:
  kstar run [flags] SCRIPT [script flags]   run a file, or - for standard input
  kstar run [flags] -e CODE [script flags]  run the code given
  kstar run --sim[=FIXTURE] SCRIPT          run on a simulated cluster
  kstar exec [flags] POD -- COMMAND         as kubectl exec, with the true exit code
  kstar debug [flags] POD [-- COMMAND]      run a debug container in a pod, in a copy of it, or on a node
  kstar logs [flags] POD                    as kubectl logs, with each line once
  kstar cp [flags] SOURCE DESTINATION       as kubectl cp, whole or not at all
  kstar watch [flags] KIND [NAME]           print each change
  kstar status [flags] [POD]                list pods, or explain what is wrong with one
  kstar test [flags] [PATH ...]             run the tests in *_test.star files
  kstar check [flags] [PATH ...]            find mistakes, and run nothing
  kstar repl [flags]                        run statements as they are typed
  kstar lsp [flags]                         be an editor's language server
  kstar doc [NAME]                          show the manual of a builtin, or a topic such as errors
  kstar completion bash|zsh|fish            print a script for Tab completion
  kstar version

"kstar COMMAND --help" lists a command's flags, and "kstar run SCRIPT --help" the script's.
`

// commands returns what each command calls, with its arguments, for the exit status.
func commands() map[string]func([]string) int {
	all := map[string]func([]string) int{
		"run": runCommand, "test": test, "check": check, "repl": prompt, "doc": doc, "completion": completion,
		"lsp": serveEditor, "version": printVersion, "help": help,
	}
	for name := range verbs() {
		all[name] = func(args []string) int { return runVerb(name, args) }
	}
	return all
}

func commandNames() []string { return slices.Sorted(maps.Keys(commands())) }

func main() {
	putOffFirstCollection()
	starlark.CompareLimit = data.MaxDepth + 2 // the default is less than a Deployment nests
	// client-go logs failures that it also returns, and that kstar words or rides out itself.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	os.Exit(dispatch(os.Args[1:]))
}

// putOffFirstCollection lets a short command end without any collection of garbage. Most of the heap is then the tables
// of Kubernetes' types, and marking them takes a third of the command's time.
func putOffFirstCollection() {
	const percent = 250 // of the least heap, which is 4 MiB
	if os.Getenv("GOGC") == "" {
		usual := debug.SetGCPercent(percent)
		goruntime.AddCleanup(new(*int), func(usual int) { debug.SetGCPercent(usual) }, usual)
	}
}

func dispatch(args []string) int {
	if len(args) == 0 {
		fmt.Fprint(os.Stderr, usage)
		return exitUsage
	}
	switch command, at := args[0], verbAmongFlags(args); {
	case at > 0:
		return runVerb(args[at], slices.Concat(args[:at], args[at+1:]))
	case commands()[command] != nil:
		return commands()[command](args[1:])
	case command == "__complete":
		return complete(args[1:])
	case command == "--version":
		return printVersion(nil)
	case isHelp(command):
		return help(nil)
	case strings.HasPrefix(command, "-"):
		report(usageError("the command must come first, before %s", command).WithHint("write: kstar run [flags] SCRIPT"))
	case strings.ContainsAny(command, "./"): // as "#!/usr/bin/env kstar" calls us
		return runCommand(args)
	default:
		report(usageError("unknown command %q%s", command, spell.Suggest(command, commandNames())).
			WithHint("see kstar --help"))
	}
	return exitUsage
}

func isHelp(arg string) bool { return arg == "--help" || arg == "-h" }

func help(args []string) int {
	if len(args) > 0 && args[0] != "help" && commands()[args[0]] != nil {
		return commands()[args[0]]([]string{"--help"})
	}
	fmt.Print(usage)
	return 0
}

// explainUsage ends a command that has no flags, whose arguments are wrong or ask for help.
func explainUsage(args []string, usage string) int {
	if slices.ContainsFunc(args, isHelp) {
		fmt.Print(usage)
		return 0
	}
	fmt.Fprint(os.Stderr, usage)
	return exitUsage
}

func printVersion([]string) int {
	fmt.Printf("kstar %s (%s, %s/%s)\n", version(), goruntime.Version(), goruntime.GOOS, goruntime.GOARCH)
	return 0
}

// version is the tag or the commit that the go command has recorded.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func usageError(format string, args ...any) *fault.Error {
	return fault.New(fault.Mistake, format, args...)
}

// report prints an error for people to read.
func report(err error) { fmt.Fprint(os.Stderr, fault.Report(err)) }
