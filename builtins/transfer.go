package builtins

import (
	"context"
	_ "embed"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

//go:embed doc/pod.download.md
var downloadDoc string

const transferParams = "container: string = None, " + clusterParams

const copyParams = transferParams + ", exclude: string | list[string] = None"

// remoteFile unpacks a call's target, and the path that it has in param.
func (h host) remoteFile(call *runtime.Call, param string) (file core.File, c cluster, err error) {
	if err = call.Unpack(param, (*pathArg)(&file.Path)); err == nil {
		file.Target, c, err = h.targetContainer(call, &file.Container)
	}
	return file, c, err
}

func (h host) podRead() runtime.Builtin {
	return runtime.Builtin{
		Name: "read", Effect: runtime.Reads, Returns: "T", Refine: refineBinary,
		Params: "target: target, path: string, *, binary=False, " +
			transferParams,
		Doc: "Returns a container's file of up to 256 MiB as a string, less a byte order mark, or with `binary` " +
			"as the bytes that it has. Its needs and errors are those of `pod.download`.",
		Fn: func(call *runtime.Call) (starlark.Value, error) {
			var binary bool
			if err := call.Unpack("binary", &binary); err != nil {
				return nil, err
			}
			file, c, err := h.remoteFile(call, "path")
			if err != nil {
				return nil, err
			}
			var content string
			if err := c.block("a file of "+file.Target.Name, func(ctx context.Context) (err error) {
				content, err = c.client.ReadFile(ctx, file)
				return err
			}); err != nil {
				return nil, err
			}
			return fileContent(content, binary)
		},
	}
}

func (h host) podWrite() runtime.Builtin {
	return runtime.Builtin{
		Name: "write", Effect: runtime.Changes, Returns: "None",
		Params: "target: target, path: string, data: string | bytes | secret, *, mode: int = None, " + transferParams,
		Doc: "Writes a string, bytes or a secret to a container's file, all or nothing, and makes the folders " +
			"above it. A file that it replaces keeps its owner. `mode` defaults to that file's, or `0o644`. Its needs and " +
			"errors are those of `pod.upload`.",
		Fn: func(call *runtime.Call) (starlark.Value, error) {
			var value starlark.Value
			var content data.Text
			var mode modeArg
			if err := call.Unpack("data", &value, "mode", &mode); err != nil {
				return nil, err
			}
			if err := content.Unpack(revealed(value)); err != nil {
				return nil, fault.New(fault.Mistake, "data: %w", err)
			}
			file, c, err := h.remoteFile(call, "path")
			if err != nil {
				return nil, err
			}
			return nil, c.block("a write in "+file.Target.Name, func(ctx context.Context) error {
				return c.client.WriteFile(ctx, file, string(content), mode.value)
			})
		},
	}
}

func (h host) podDownload() runtime.Builtin {
	return runtime.Builtin{
		Name: "download", Effect: runtime.Changes, Returns: "None",
		Params: "target: target, remote: string, local: string, *, " + copyParams,
		Doc:    downloadDoc,
		Fn: h.copying(func(ctx context.Context, client *core.Client, c copyArgs) error {
			return client.DownloadWith(ctx, c.remote, c.local, c.options)
		}),
	}
}

func (h host) podUpload() runtime.Builtin {
	return runtime.Builtin{
		Name: "upload", Effect: runtime.Changes, Returns: "None",
		Params: "target: target, local: string, remote: string, *, " + copyParams,
		Doc: "`pod.download` the other way round. A cut is `lost`: the copy may have been made, but no file is " +
			"half written, so it is safe to try again. A file does not replace a link, and none can replace one " +
			"that is mounted by itself. A reader can see part of a file that is written in place to keep its owner.",
		Fn: h.copying(func(ctx context.Context, client *core.Client, c copyArgs) error {
			return client.UploadWith(ctx, c.local, c.remote, c.options)
		}),
	}
}

// copyArgs are what pod.download and pod.upload are given.
type copyArgs struct {
	remote  core.File
	local   string
	options core.CopyOptions
}

// A patternsArg is one pattern, or a list of them.
type patternsArg []string

func (p *patternsArg) Unpack(value starlark.Value) error {
	if pattern, ok := value.(starlark.String); ok {
		value = starlark.Tuple{pattern}
	}
	return (*wordsArg)(p).Unpack(value)
}

func (h host) copying(
	transfer func(ctx context.Context, client *core.Client, c copyArgs) error,
) func(*runtime.Call) (starlark.Value, error) {
	return func(call *runtime.Call) (starlark.Value, error) {
		var local pathArg
		var exclude patternsArg
		if err := call.Unpack("local", &local, "exclude", &exclude); err != nil {
			return nil, err
		}
		if !h.forRun(call).LocalFiles {
			return nil, fault.New(fault.Denied, "this script may not use local files")
		}
		file, c, err := h.remoteFile(call, "remote")
		if err != nil {
			return nil, err
		}
		return nil, c.block("the copy of "+string(local), func(ctx context.Context) error {
			options := core.CopyOptions{Exclude: exclude}
			return transfer(ctx, c.client, copyArgs{remote: file, local: string(local), options: options})
		})
	}
}
