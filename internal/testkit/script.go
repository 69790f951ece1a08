package testkit

import (
	"context"
	"os"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

// Module returns the module with which test scripts change the cluster, behind kstar's back.
func (c *Cluster) Module() runtime.Module {
	action := func(name, params string, act func(args []string) error) runtime.Builtin {
		return runtime.Builtin{Name: name, Params: params, Fn: func(call *runtime.Call) (starlark.Value, error) {
			var args []string
			for param := range strings.SplitSeq(params, ", ") {
				var value starlark.Value
				if err := call.Unpack(param, &value); err != nil {
					return nil, err
				}
				if _, text := value.(starlark.String); !text {
					encoded, err := data.EncodeJSON(value, "")
					if err != nil {
						return nil, err
					}
					value = starlark.String(encoded)
				}
				args = append(args, data.Str(value))
			}
			return nil, runtime.Block(call, "", func(context.Context) error { return act(args) })
		}}
	}
	bareCommand, err := data.FromGo(c.BareCommand)
	Must(c.t, err)
	return runtime.Module{
		Name: "cluster",
		Values: starlark.StringDict{
			"namespace": starlark.String(c.Namespace), "image": starlark.String(c.Image),
			"bare_image": starlark.String(c.BareImage), "bare_command": bareCommand, "folder": starlark.String(c.t.TempDir()),
			"only_websocket": starlark.Bool(os.Getenv("KSTAR_E2E_ONLY_WEBSOCKET") != ""),
			"short_urls":     starlark.Bool(os.Getenv("KSTAR_E2E_SHORT_URLS") != ""),
		},
		Builtins: []runtime.Builtin{
			action("create", "manifest", func(args []string) error {
				_, err := c.create(args[0])
				return err
			}),
			action("patch", "kind, name, patch", func(args []string) error { return c.patch(args[0], args[1], args[2]) }),
			action("set_status", "name, status", func(args []string) error {
				return c.patch("v1/Pod", args[0], `{"status": `+args[1]+`}`, "status")
			}),
			action("delete", "kind, name", func(args []string) error { return c.delete(args[0], args[1]) }),
		},
	}
}
