package builtins

import (
	"context"
	"fmt"
	"io"
	"strconv"

	"go.starlark.net/starlark"
	corev1 "k8s.io/api/core/v1"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

func (h host) podDebug(call *runtime.Call) (starlark.Value, error) {
	var (
		options     core.DebugOptions
		command     commandArg
		wait, check bool
		echo        echoArg
	)
	target, c, err := h.target(call, "command", &command, "args", (*wordsArg)(&options.Args), "wait", &wait,
		"check", &check, "echo", &echo)
	if err != nil {
		return nil, err
	}
	if err := unpackDebugContainer(call, &options); err != nil {
		return nil, err
	}
	options.Command, options.Detach = command.argv, !wait
	if command.script != "" {
		options.Command = []string{"sh", "-c", command.script, "sh"} // so that args start at $1
	}
	if echo.shown {
		options.Echo = call.Stdout()
	}
	var result *core.Result
	var removePod func(context.Context) error
	options.KeepPod = func(remove func(context.Context) error) { removePod = remove }
	err = c.block("a debug container in "+target.Name, func(ctx context.Context) error {
		return echo.around(ctx, target.Name, []*io.Writer{&options.Echo}, func(ctx context.Context) (err error) {
			result, err = c.client.Debug(ctx, target, options)
			return err
		})
	})
	if removePod != nil {
		call.Finally(func(call *runtime.Call) error { return runtime.Block(call, "the end of pod "+result.Pod, removePod) })
	}
	return commandOutcome(result, contextName(call, c.client), err, check)
}

const debugContainerParams = `image: string = None, container: string = None, name: string = None, ` +
	`mounts: dict | list | tuple | "inherit" = None, env: dict[string, string | int] = None, ` +
	`user: int | string = None, ` +
	`profile: "baseline" | "general" | "restricted" | "netadmin" | "sysadmin" = "baseline", spec: dict | object = None`

const debugCopyParams = ", copy=False, keep_labels=False"

func unpackDebugContainer(call *runtime.Call, options *core.DebugOptions) error {
	if call.Given("profile") { // the default depends on the target
		if err := call.Unpack("profile", &options.Profile); err != nil {
			return err
		}
	}
	var env map[string]wordArg
	err := call.Unpack("image", &options.Image, "container", &options.Container, "name", &options.Name,
		"mounts", mountsArg{options}, "env", &env, "user", userArg{options}, "spec", specArg{&options.Spec},
		"copy", &options.Copy, "keep_labels", &options.KeepLabels)
	options.Env = plainStrings(env)
	return err
}

type mountsArg struct{ *core.DebugOptions }

func (m mountsArg) Unpack(v starlark.Value) error {
	switch v := v.(type) {
	case *starlark.List, starlark.Tuple:
		return decodeStrictly(v, &m.Mounts)
	case *starlark.Dict:
		for volume, path := range v.Entries() {
			if _, ok := path.(starlark.String); !ok {
				return fmt.Errorf("%s: got %s, want a path", volume, path.Type())
			}
			m.Mounts = append(m.Mounts, corev1.VolumeMount{Name: data.Str(volume), MountPath: data.Str(path)})
		}
		return nil
	}
	m.InheritMounts = v == starlark.String("inherit")
	if !m.InheritMounts {
		return fmt.Errorf(`got %s, want dict, list or "inherit"`, v)
	}
	return nil
}

type userArg struct{ *core.DebugOptions }

func (u userArg) Unpack(v starlark.Value) error {
	text := data.Str(v) // a uid from a flag is a string
	uid, err := strconv.ParseInt(text, 10, 64)
	switch {
	case err == nil:
		u.User = &uid
	case text == "target":
		u.AsTarget = true
	default:
		return fmt.Errorf(`got %s, want a uid or "target"`, v)
	}
	return nil
}

type specArg struct{ *corev1.EphemeralContainer }

func (s specArg) Unpack(v starlark.Value) error {
	if _, ok := v.(starlark.IterableMapping); !ok {
		return fmt.Errorf("got %s, want dict", v.Type())
	}
	return decodeStrictly(v, s.EphemeralContainer)
}
