package builtins

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/local/capture"
	"github.com/kstar-run/kstar/internal/local/files"
	"github.com/kstar-run/kstar/internal/local/pipe"
	"github.com/kstar-run/kstar/internal/preview"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

func (h host) fsModule() runtime.Module {
	return h.granted(func(h host) bool { return h.LocalFiles }, "local files", runtime.Module{
		Name: "fs", Doc: "Files of this machine. A relative path starts at the folder in which kstar runs.",
		Builtins: []runtime.Builtin{
			{
				Name: "read", Effect: runtime.Reads, Returns: "T", Refine: refineBinary,
				Params: "path: string, *, binary=False", Fn: readFile,
				Doc: "Returns a file of up to 256 MiB as a string, less a byte order mark, or with `binary` as " +
					"the bytes that it has.",
			},
			{
				Name: "write", Effect: runtime.Publishes, Returns: "None",
				Params: "path: string, data: string | bytes, *, mode: int = None", Fn: writeFile,
				Doc: "Writes a string or bytes, all or nothing, and makes the folders above it. `mode` defaults " +
					"to that of the file that it replaces, or `0o600`. A file keeps its owner: one of another user may " +
					"have to be written in place, so that a reader can see part of it, and its mode cannot change.",
			},
			{
				Name: "open", Effect: runtime.Reads, Returns: "file", Params: "path: string",
				Doc: "Returns a file of any size to pass as `stdin`. Each command reads it from its start. " +
					"A pipe, and `\"-\"`, which is kstar's own stdin, can be read only once: a second use is `invalid`.",
				Fn: openFile,
			},
			{
				Name: "exists", Effect: runtime.Reads, Returns: "bool", Params: "path: string",
				Doc: "Returns whether there is a file or a folder. If that cannot be told, it is an error.",
				Fn:  exists,
			},
			{
				Name: "mkdir", Effect: runtime.Changes, Returns: "None", Params: "path: string, *, mode=0o777", Fn: makeFolder,
				Doc: "Makes a folder and those above it, as `mkdir -p` does.",
			},
			{
				Name: "remove", Effect: runtime.Changes, Returns: "None",
				Params: "path: string, *, recursive=False, missing_ok=False", Fn: remove,
				Doc: "Removes a file, a link or an empty folder, or with `recursive` a folder and all that is in it. A path " +
					"that ends in `/`, `.` or `..` is `invalid`, so that an empty name cannot remove its folder.",
			},
			{
				Name: "glob", Effect: runtime.Reads, Returns: "list[string]", Params: "pattern: string", Fn: glob,
				Doc: "Returns the paths that match `*`, `?` and `[a-z]`, sorted. There is no `**`, and a folder " +
					"that cannot be read has no matches. On Windows a path has `/` or `\\` wherever the pattern has.",
			},
		},
	})
}

// granted returns a module whose builtins are all denied, unless the host has granted what it uses.
func (h host) granted(isGranted func(host) bool, what string, module runtime.Module) runtime.Module {
	module.Doc += " Embedded, and under `kstar test`, it is `denied` unless it is granted."
	for i, builtin := range module.Builtins {
		module.Builtins[i].Fn = func(call *runtime.Call) (starlark.Value, error) {
			if !isGranted(h.forRun(call)) {
				return nil, fault.New(fault.Denied, "this script may not use %s", what)
			}
			return builtin.Fn(call)
		}
	}
	return module
}

// lookAt stops a preview that would show the script a file as it is before a change.
func lookAt(call *runtime.Call, path string) error {
	p := preview.Of(call.Context())
	if p == nil {
		return nil
	}
	return runtime.Block(call, "", func(ctx context.Context) error { return p.LookAtFile(ctx, path) })
}

func openFile(call *runtime.Call) (starlark.Value, error) {
	var path string
	if err := call.Unpack("path", (*pathArg)(&path)); err != nil {
		return nil, err
	}
	p := preview.Of(call.Context())
	mayComeLater := p.HasChangedFile(path) || p.MayHaveChangedAnyFile()
	if _, err := os.Stat(path); err != nil && path != files.Stdin && !mayComeLater {
		return nil, files.Error("open", path, err)
	}
	return localFile{source: &files.Source{Path: path}}, nil
}

func exists(call *runtime.Call) (starlark.Value, error) {
	var path string
	if err := call.Unpack("path", (*pathArg)(&path)); err != nil {
		return nil, err
	}
	if err := lookAt(call, path); err != nil {
		return nil, err
	}
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return starlark.False, nil
	}
	return starlark.True, files.Error("look for", path, err)
}

// onFile takes the work on a file through the gate.
func onFile(call *runtime.Call, action string, path pathArg, work func(context.Context) error) error {
	return runtime.Block(call, "the file "+string(path), func(ctx context.Context) error {
		return effect.Do(ctx, files.Effect(action, string(path)), work)
	})
}

func readFile(call *runtime.Call) (starlark.Value, error) {
	var path pathArg
	var binary bool
	if err := call.Unpack("path", &path, "binary", &binary); err != nil {
		return nil, err
	}
	if err := lookAt(call, string(path)); err != nil {
		return nil, err
	}
	var content string
	err := onFile(call, effect.ReadFile, path, func(ctx context.Context) (err error) {
		content, err = readLocal(ctx, string(path))
		return err
	})
	if err != nil {
		return nil, err
	}
	return fileContent(content, binary)
}

func readLocal(ctx context.Context, path string) (string, error) {
	file, err := (&files.Source{Path: path}).Open(ctx)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if file.Size > core.DefaultMaxOutput {
		return "", tooLarge(path).WithHint("to send it to a command, pass fs.open(path) as stdin")
	}
	input := pipe.From(file) // which lets go of a pipe whose writer is silent
	defer input.End()
	defer context.AfterFunc(ctx, input.End)()
	input.Start()
	content, err := readBounded(input, path)
	if ctx.Err() != nil {
		return "", fault.Interrupted(ctx, "reading %s", path)
	}
	return content, files.Error("read", path, err)
}

func tooLarge(what string) *fault.Error {
	return fault.New(fault.Limit, "%s is larger than 256 MiB", what)
}

func readBounded(r io.Reader, what string) (string, error) {
	var content capture.Buffer
	size, err := io.Copy(&content, io.LimitReader(r, core.DefaultMaxOutput+1))
	if err != nil || size <= core.DefaultMaxOutput {
		return content.String(), err
	}
	return "", tooLarge(what)
}

func writeFile(call *runtime.Call) (starlark.Value, error) {
	var path pathArg
	var content fileContentArg
	var mode modeArg
	if err := call.Unpack("path", &path, "data", &content, "mode", &mode); err != nil {
		return nil, err
	}
	return nil, onFile(call, effect.WriteFile, path, func(ctx context.Context) error {
		if info, err := os.Stat(string(path)); err == nil && mode.value == nil {
			mode.value = new(info.Mode().Perm())
		}
		wanted := fs.FileMode(0o600)
		if mode.value != nil {
			wanted = *mode.value
		}
		return files.WriteWithMode(ctx, string(path), wanted, func(file *os.File) error {
			_, err := file.WriteString(string(content))
			if err == nil && mode.value != nil {
				err = file.Chmod(*mode.value)
			}
			return files.Error("write", string(path), err)
		})
	})
}

func makeFolder(call *runtime.Call) (starlark.Value, error) {
	var path pathArg
	var mode modeArg
	if err := call.Unpack("path", &path, "mode", &mode); err != nil {
		return nil, err
	}
	return nil, onFile(call, effect.MakeFolder, path, func(ctx context.Context) error {
		return files.MakeFolder(ctx, string(path), *mode.value)
	})
}

func remove(call *runtime.Call) (starlark.Value, error) {
	var path pathArg
	var recursive, missingOK bool
	if err := call.Unpack("path", &path, "recursive", &recursive, "missing_ok", &missingOK); err != nil {
		return nil, err
	}
	err := onFile(call, effect.RemoveFile, path, func(ctx context.Context) error {
		return files.Remove(ctx, string(path), recursive)
	})
	if missingOK && fault.Is(err, fault.NotFound) {
		return nil, nil
	}
	return nil, err
}

func glob(call *runtime.Call) (starlark.Value, error) {
	var pattern pathArg
	if err := call.Unpack("pattern", &pattern); err != nil {
		return nil, err
	}
	paths, err := filepath.Glob(string(pattern))
	if err != nil || strings.Contains(string(pattern), "**") {
		return nil, fault.New(fault.Invalid, "%q is not a pattern of *, ? and [a-z]", pattern)
	}
	searched := string(pattern)
	for strings.ContainsAny(searched[len(filepath.VolumeName(searched)):], "*?[") { // the ? of \\?\C: is no wildcard
		searched = filepath.Dir(searched)
	}
	if err := lookAt(call, searched); err != nil {
		return nil, err
	}
	if onWindows {
		for i, path := range paths {
			paths[i] = withSeparatorsOf(string(pattern), path)
		}
	}
	return data.FromGo(paths)
}

// withSeparatorsOf gives a match on Windows the slashes and backslashes of its pattern, so that a script can compare it
// with paths of its own. It pairs them from the end, as a match lacks a leading ./ of its pattern.
func withSeparatorsOf(pattern, match string) string {
	const separators = `/\`
	inPattern, inMatch := strings.LastIndexAny(pattern, separators), strings.LastIndexAny(match, separators)
	if inPattern < 0 || inMatch < 0 {
		return match
	}
	return withSeparatorsOf(pattern[:inPattern], match[:inMatch]) + string(pattern[inPattern]) + match[inMatch+1:]
}

// A localFile is what fs.open returns.
type localFile struct {
	opaque
	source *files.Source
}

func (f localFile) String() string { return fmt.Sprintf("<file %s>", f.source.Path) }
func (f localFile) Type() string   { return "file" }

// A fileContentArg is a string or bytes. In a preview no file is written, so it may be opaque.
type fileContentArg data.Text

func (c *fileContentArg) Unpack(v starlark.Value) error {
	if standInOf(v) != nil {
		return nil
	}
	return (*data.Text)(c).Unpack(v)
}

// A pathArg is the path of a file.
type pathArg string

func (p *pathArg) Unpack(v starlark.Value) error {
	if err := starlark.UnpackArg(v, (*string)(p)); err != nil {
		return err
	}
	if *p == "" {
		return fault.New(fault.Invalid, "the path is empty")
	}
	return nil
}

// A modeArg is a file's permissions. Its value is nil unless it was given.
type modeArg struct{ value *fs.FileMode }

func (m *modeArg) Unpack(v starlark.Value) error {
	m.value = new(fs.FileMode)
	if starlark.AsInt(v, (*uint32)(m.value)) != nil || *m.value > fs.ModePerm {
		return fault.New(fault.Mistake, "got %s, want up to 0o777", v).WithHint("write it in octal, as in 0o644")
	}
	return nil
}

func fileContent(content string, binary bool) (starlark.Value, error) {
	if binary {
		return starlark.Bytes(content), nil
	}
	text, err := data.DecodeText(content)
	return starlark.String(text), err
}
