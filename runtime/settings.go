package runtime

import (
	"slices"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/script/data"
)

// settingsOf returns what the entry function's namespace, context and read_only parameters say. As on the
// command line, an argument wins over the default, and an empty one counts as not given.
func settingsOf(params []Param, args []starlark.Tuple) run.Settings {
	valueOf := func(name string) starlark.Value {
		for _, arg := range args {
			if data.Str(arg[0]) == name && arg[1] != starlark.String("") && arg[1] != starlark.None {
				return arg[1]
			}
		}
		if i := slices.IndexFunc(params, func(p Param) bool { return p.Name == name }); i >= 0 && params[i].Default != nil {
			return params[i].Default
		}
		return starlark.None
	}
	settings := run.Settings{ReadOnly: bool(valueOf("read_only").Truth())}
	settings.Namespace, _ = starlark.AsString(valueOf("namespace"))
	settings.Context, _ = starlark.AsString(valueOf("context"))
	return settings
}

// evaluatedParams returns the parameters of a function that has been defined, so with computed defaults too.
func evaluatedParams(entry starlark.Value) (params []Param) {
	if function, ok := entry.(*starlark.Function); ok {
		for i := range function.NumParams() {
			name, _ := function.Param(i)
			params = append(params, Param{Name: name, Default: function.ParamDefault(i)})
		}
	}
	return params
}
