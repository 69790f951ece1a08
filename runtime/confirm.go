package runtime

import (
	"context"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/preview"
)

func confirmBuiltin() Builtin {
	return Builtin{
		Name: "confirm", Returns: "bool", Params: "prompt: string",
		Doc: "Asks for a yes or no, and returns it as a bool. With `--yes` it is true without asking. Without " +
			"that or a terminal it is `denied`.",
		Fn: withArgument("prompt", func(call *Call, prompt string) (starlark.Value, error) {
			if t := call.run.current; preview.Of(t.ctx) != nil {
				trial := preview.Trial{State: preview.Assumed, Detail: call.run.secrets.Redact(prompt)}
				return starlark.True, preview.Of(t.ctx).List(t.atSite(), preview.Entry{Action: "confirm", Trial: trial})
			}
			if call.run.confirm == nil {
				return nil, fault.New(fault.Denied, "this script has no one to ask %q", prompt)
			}
			var yes bool
			err := Block(call, "", func(ctx context.Context) (err error) {
				select {
				case call.run.asking <- struct{}{}:
					defer func() { <-call.run.asking }()
					yes, err = call.run.confirm(ctx, call.run.secrets.Redact(prompt))
					return err
				case <-ctx.Done():
					return ctx.Err()
				}
			})
			return starlark.Bool(yes), err
		}),
	}
}
