// Command kstar runs Starlark scripts that operate on Kubernetes pods.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	goruntime "runtime"
	"runtime/debug"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/data"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/spell"
	"github.com/kstar-run/kstar/runtime"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

const usage = `kstar runs Starlark scripts that operate on Kubernetes pods.

Usage:
  kstar run [flags] SCRIPT [script flags]   run a file, or - for standard input
  kstar run [flags] -e CODE [script flags]  run the code given
  kstar version

"kstar run --help" lists kstar's flags, and "kstar run SCRIPT --help" the script's.
`

func main() {
	starlark.CompareLimit = data.MaxDepth + 2 // the default is less than a Deployment nests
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
	case command == "version", command == "--version":
		fmt.Printf("kstar %s (%s, %s/%s)\n", version(), goruntime.Version(), goruntime.GOOS, goruntime.GOARCH)
		return 0
	case command == "help", command == "--help", command == "-h":
		fmt.Print(usage)
		return 0
	case strings.HasPrefix(command, "-"):
		report(os.Stderr, usageError("the command must come first, before %s", command).WithHint("write: kstar run [flags] SCRIPT"))
	case strings.ContainsAny(command, "./"): // as "#!/usr/bin/env kstar" calls us
		return run(args)
	default:
		report(os.Stderr, usageError("unknown command %q%s", command, spell.Suggest(command, []string{"run", "version", "help"})).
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
func report(w io.Writer, err error) {
	if failure, ok := errors.AsType[*runtime.Error](err); ok {
		fmt.Fprint(w, failure.Report())
		return
	}
	fmt.Fprintln(w, "error:", err)
	if hint := fault.HintOf(err); hint != "" {
		fmt.Fprintln(w, "hint:", hint)
	}
}
