package builtins

import (
	"context"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/runtime"
)

const transferParams = "container: string = None, " + clusterParams

const copyParams = transferParams + ", exclude: string | list[string] = None"

// remoteFile unpacks pairs, and then a call's target and the path that it has in param.
func (h host) remoteFile(call *runtime.Call, param string, pairs ...any) (file core.File, c cluster, err error) {
	file.Target, c, err = h.targetContainer(call, &file.Container, append(pairs, param, (*pathArg)(&file.Path))...)
	return file, c, err
}

func (h host) podRead(call *runtime.Call) (starlark.Value, error) {
	var binary bool
	file, c, err := h.remoteFile(call, "path", "binary", &binary)
	if err != nil {
		return nil, err
	}
	content, err := await(c.timedCall, "a file of "+file.Target.Name, func(ctx context.Context) (string, error) {
		return c.client.ReadFile(ctx, file)
	})
	if err != nil {
		return nil, err
	}
	return fileContent(content, binary)
}

func (h host) podWrite(call *runtime.Call) (starlark.Value, error) {
	var content contentArg
	var mode modeArg
	file, c, err := h.remoteFile(call, "path", "data", &content, "mode", &mode)
	if err != nil {
		return nil, err
	}
	return nil, c.block("a write in "+file.Target.Name, func(ctx context.Context) error {
		return c.client.WriteFile(ctx, file, string(content), mode.value)
	})
}

// A patternsArg is one pattern, or a list of them.
type patternsArg []string

func (p *patternsArg) Unpack(value starlark.Value) error {
	if pattern, ok := value.(starlark.String); ok {
		value = starlark.Tuple{pattern}
	}
	return (*wordsArg)(p).Unpack(value)
}

// These say which way a copy goes.
const download, upload = false, true

// podCopy returns pod.download or pod.upload.
func (h host) podCopy(uploads bool) builtinFn {
	return func(call *runtime.Call) (starlark.Value, error) {
		var local pathArg
		var options core.CopyOptions
		if err := call.Unpack("local", &local, "exclude", (*patternsArg)(&options.Exclude)); err != nil {
			return nil, err
		}
		if !h.forRun(call).LocalFiles {
			return nil, fault.New(fault.Denied, "this script may not use local files")
		}
		remote, c, err := h.remoteFile(call, "remote")
		if err != nil {
			return nil, err
		}
		return nil, c.block("the copy of "+string(local), func(ctx context.Context) error {
			if uploads {
				return c.client.UploadWith(ctx, string(local), remote, options)
			}
			return c.client.DownloadWith(ctx, remote, string(local), options)
		})
	}
}
