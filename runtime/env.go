package runtime

import (
	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
)

func envModule(lookup func(string) (string, bool)) Module {
	return Module{
		Name: "env",
		Doc:  "The environment of the kstar process. Embedded, it is `denied` unless the host grants it.",
		Builtins: []Builtin{{
			Name: "get", Returns: "string | T", Refine: refineDefault, Params: "name: string, default: T = None",
			Doc: "Returns a variable. One that is not set is a `not_found` error, unless a `default` is passed, " +
				"which may be `None`. If its name has `PASSWORD`, `PASSWD`, `TOKEN` or `SECRET` in it, or ends in `_KEY`, " +
				"`_PASS` or `_PWD`, the value is still a string, but is [hidden](guarantees.md#secrets) on stderr, in the " +
				"audit log and in recordings. So is the password in a URL. Pass any other to `secret`.",
			Fn: func(call *Call) (starlark.Value, error) {
				var name string
				var fallback starlark.Value = starlark.None
				if err := call.Unpack("name", &name, "default", &fallback); err != nil {
					return nil, err
				}
				if lookup == nil {
					return nil, fault.New(fault.Denied, "this script has not been given the environment")
				}
				if value, set := lookup(name); set {
					call.run.secrets.AddVariable(name, value)
					return starlark.String(value), nil
				}
				if !call.Given("default") {
					return nil, fault.New(fault.NotFound, "the environment variable %s is not set", name).
						WithHint("set it, or give a default: env.get(%q, None)", name)
				}
				return fallback, nil
			},
		}},
	}
}

// refineDefault says that without a default the result is a string.
func refineDefault(given map[string]starlark.Value) map[string]string {
	if _, hasDefault := given["default"]; hasDefault {
		return nil
	}
	return map[string]string{"T": "string"}
}
