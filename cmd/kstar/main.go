// Command kstar runs Starlark scripts that operate on Kubernetes pods.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	goruntime "runtime"
	"runtime/debug"
	"slices"
	"strings"
	_ "time/tzdata" // for machines and images that have none

	"github.com/spf13/pflag"
	"go.starlark.net/starlark"
	"k8s.io/klog/v2"

	_ "github.com/kstar-run/kstar/cmd/kstar/internal/firstgc"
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
  kstar wait [flags] --for=STATE KIND/NAME  as kubectl wait, and fails at once for what can no longer happen
  kstar rollout status|restart|undo TARGET  as kubectl rollout, and says what holds one up
  kstar port-forward [flags] POD PORT ...   as kubectl port-forward, and outlives cuts and rollouts
  kstar watch [flags] KIND [NAME]           print each change
  kstar status [flags] [POD]                list pods, or explain what is wrong with one
  kstar locks [flags] [NAME]                show the records of runs that hold a lock, or have left one
  kstar test [flags] [PATH ...]             run the tests in *_test.star files
  kstar check [flags] [PATH ...]            find mistakes, and run nothing
  kstar repl [flags]                        run statements as they are typed
  kstar lsp [flags]                         be an editor's language server
  kstar doc [NAME]                          show the manual of a builtin, or a topic such as errors
  kstar completion bash|zsh|fish            print a script for Tab completion
  kstar version

"kstar COMMAND --help" lists a command's flags, and "kstar run SCRIPT --help" the script's.
`

func main() {
	starlark.CompareLimit = data.MaxDepth + 2 // the default is less than a Deployment nests
	// client-go logs failures that it also returns, and that kstar explains or recovers from by itself.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	os.Exit(dispatch(os.Args[1:]))
}

func dispatch(args []string) int {
	if len(args) == 0 {
		fmt.Fprint(os.Stderr, usage)
		return exitUsage
	}
	if at := commandIndex(args); at >= 0 {
		return execute(args[at], slices.Concat(args[:at], args[at+1:]))
	}
	if err := refuseKubectlCommand(args); err != nil {
		report(err)
		return exitUsage
	}
	switch first := args[0]; {
	case first == "__complete":
		return complete(args[1:])
	case first == "--version":
		return execute("version", nil)
	case isHelp(first):
		return execute("help", nil)
	case strings.HasPrefix(first, "-"):
		report(usageError("the command must come first, before %s", first).WithHint("write: kstar run [flags] SCRIPT"))
	case strings.ContainsAny(first, "./"): // as "#!/usr/bin/env kstar" calls us
		return execute("run", args)
	default:
		report(usageError("unknown command %q%s", first, spell.Suggest(first, commandNames())).WithHint("see kstar --help"))
	}
	return exitUsage
}

// commandIndex returns the index of the command's name, or -1. Flags may stand before that of a command like kubectl's,
// as in "-n shop exec web-0".
func commandIndex(args []string) int {
	for at, name := range args {
		if !isCommand(name) {
			continue
		}
		line := newSettings().commandLine(name)
		if at == 0 || line.command.likeKubectl && line.flags.Parse(args[:at]) == nil && line.flags.NArg() == 0 {
			return at
		}
	}
	return -1
}

func isHelp(arg string) bool { return arg == "--help" || arg == "-h" }

func defineHelp(*pflag.FlagSet, *settings) command {
	return command{unparsed: true, run: func(_ context.Context, in *invocation) error {
		if args := in.arguments; len(args) > 0 && args[0] != "help" && isCommand(args[0]) {
			return exitStatus(execute(args[0], []string{"--help"}))
		}
		fmt.Print(usage)
		return nil
	}}
}

func defineVersion(*pflag.FlagSet, *settings) command {
	return command{unparsed: true, run: func(context.Context, *invocation) error {
		fmt.Printf("kstar %s (%s, %s/%s)\n", version(), goruntime.Version(), goruntime.GOOS, goruntime.GOARCH)
		return nil
	}}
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
