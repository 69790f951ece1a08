// Command kstar runs Starlark scripts that operate on Kubernetes pods.
package main

import (
	"fmt"
	"log/slog"
	"os"
	goruntime "runtime"
	"runtime/debug"
	"strings"

	"go.starlark.net/starlark"
	"k8s.io/klog/v2"

	"github.com/kstar-run/kstar/internal/data"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/spell"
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
  kstar test [flags] [PATH ...]             run the tests in *_test.star files
  kstar version

"kstar run --help" lists kstar's flags, and "kstar run SCRIPT --help" the script's.
`

func main() {
	starlark.CompareLimit = data.MaxDepth + 2 // the default is less than a Deployment nests
	// client-go logs failures that it also returns, and that kstar words or rides out itself.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	os.Exit(dispatch(os.Args[1:]))
}

func dispatch(args []string) int {
	if len(args) == 0 {
		fmt.Fprint(os.Stderr, usage)
		return exitUsage
	}
	switch command := args[0]; {
	case command == "run":
		return run(args[1:])
	case command == "test":
		return test(args[1:])
	case command == "check":
		return check(args[1:])
	case command == "version", command == "--version":
		fmt.Printf("kstar %s (%s, %s/%s)\n", version(), goruntime.Version(), goruntime.GOOS, goruntime.GOARCH)
		return 0
	case command == "help", command == "--help", command == "-h":
		fmt.Print(usage)
		return 0
	case strings.HasPrefix(command, "-"):
		report(usageError("the command must come first, before %s", command).WithHint("write: kstar run [flags] SCRIPT"))
	case strings.ContainsAny(command, "./"): // as "#!/usr/bin/env kstar" calls us
		return run(args)
	default:
		report(usageError("unknown command %q%s", command, spell.Suggest(command, []string{"run", "test", "version", "help"})).
			WithHint("see kstar --help"))
	}
	return exitUsage
}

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
