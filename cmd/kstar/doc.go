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

const docUsage = `Shows the manual of a module, a function, a library or a topic, such as pod, pod.exec, @std or ` +
	`errors, or lists them all.

Usage:
  kstar doc [flags] [NAME]
`

func defineDoc(flags *pflag.FlagSet, s *settings) command {
	s.libraries.addTo(flags)
	flags.BoolVarP(&s.help, "help", "h", false, "show help")
	accept := func(line *commandLine) error {
		if len(line.arguments) > 1 {
			return line.explainUsage()
		}
		return line.inheritLibraries()
	}
	return command{usage: docUsage, accept: accept, run: func(_ context.Context, in *invocation) error {
		return printManual(os.Stdout, strings.Join(in.arguments, ""), in.libraries)
	}}
}

func printManual(w io.Writer, name string, added libraries) error {
	text, err := reference.Text(append(documented(), added.modules()...), name)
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
func helpModule(added libraries) runtime.Module {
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
			return nil, printManual(call.Stdout(), name, added)
		}}}}
}
