package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/tools/reference"
	"github.com/kstar-run/kstar/internal/tools/testrun"
	"github.com/kstar-run/kstar/runtime"
)

const docUsage = `Shows the manual of a module, a function or a topic, such as pod, pod.exec or errors, ` +
	`or lists them all.

Usage:
  kstar doc [NAME]
`

func defineDoc(*pflag.FlagSet, *settings) command {
	return command{usage: docUsage, unparsed: true, run: func(_ context.Context, in *invocation) error {
		if len(in.arguments) > 1 || slices.ContainsFunc(in.arguments, isHelp) {
			return in.explainUsage()
		}
		return printManual(os.Stdout, strings.Join(in.arguments, ""))
	}}
}

func printManual(w io.Writer, name string) error {
	text, err := reference.Text(documented(), name)
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, text)
	return err
}

func documented() []runtime.Module {
	return slices.Concat(builtins.Modules(builtins.Options{}), runtime.New(runtime.Options{}).Modules(), testrun.Modules())
}

// helpModule is "kstar doc" at the prompt.
func helpModule() runtime.Module {
	return runtime.Module{Builtins: []runtime.Builtin{{Name: "help", Params: `name=""`,
		Fn: func(call *runtime.Call) (starlark.Value, error) {
			var subject starlark.Value
			if err := call.Unpack("name", &subject); err != nil {
				return nil, err
			}
			name := data.Str(subject)
			if function, ok := subject.(starlark.Callable); ok {
				name = function.Name()
			} else if subject.Type() == "module" {
				_, _ = fmt.Sscanf(name, "<module %q>", &name) // as all modules print
			}
			return nil, printManual(call.Stdout(), name)
		}}}}
}
