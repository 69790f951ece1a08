package main

import (
	"fmt"
	"io"
	"slices"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/tools/reference"
	"github.com/kstar-run/kstar/internal/tools/testrun"
	"github.com/kstar-run/kstar/runtime"
)

// doc is the command "kstar doc".
func doc(args []string) int {
	if len(args) > 1 || slices.ContainsFunc(args, isHelp) {
		return explainUsage(args, "Shows the manual of a module, a function or a topic, such as pod, pod.exec or errors, "+
			"or lists them all.\n\nUsage:\n  kstar doc [NAME]\n")
	}
	text, err := reference.Text(documented(), append(args, "")[0])
	if err != nil {
		report(err)
		return exitFailure
	}
	fmt.Print(text)
	return 0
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
			text, err := reference.Text(documented(), name)
			if err == nil {
				_, err = io.WriteString(call.Stdout(), text)
			}
			return nil, err
		}}}}
}
