package main

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/internal/local/files"
	"github.com/kstar-run/kstar/runtime"
)

// A scriptSource is the script that "kstar run" is given. It can be compiled again, with other libraries.
type scriptSource struct {
	path  string        // empty for code, - for standard input, and @NAME/FILE for a library's
	code  string        // that of -e
	stdin *bytes.Buffer // what has been read of standard input
}

// compile adds the environment's libraries to those that have been typed.
func (s *scriptSource) compile(typed libraries) (*runtime.Program, error) {
	all, err := typed.withInherited()
	if err != nil {
		return nil, err
	}
	rt := newRuntime(builtins.Options{}, all.modules()...)
	source := runtime.File(s.path)
	switch {
	case s.path == "":
		source.Path, source.Text = "<eval>", strings.NewReader(s.code)
	case s.path == "-":
		source.Path, source.Text = "<stdin>", s.readStdin()
	case strings.HasPrefix(s.path, "@"):
		source, err = inLibrary(s.path, rt.Modules())
		if err != nil {
			return nil, err
		}
	}
	return rt.Compile(source)
}

// inLibrary returns the script @NAME/FILE. It is a script like any other, with its lines in the audit log and in a
// lock's record, but loads no file outside its library. If no library has that name, a local file may.
func inLibrary(path string, modules []runtime.Module) (runtime.Source, error) {
	name, file, _ := strings.Cut(filepath.ToSlash(path)[1:], "/")
	at := slices.IndexFunc(modules, func(m runtime.Module) bool { return m.Files != nil && m.Name == name })
	if at < 0 {
		if _, err := os.Stat(path); err == nil {
			return runtime.File(path), nil
		}
		return runtime.Source{}, usageError("there is no library @%s", name).
			WithHint("name its folder with --lib %s=FOLDER, or in %s", name, libraryVariable)
	}
	library := modules[at].Files
	if info, err := fs.Stat(library, file); err != nil || info.IsDir() {
		return runtime.Source{}, usageError("the library @%s has no file %q", name, file).
			WithHint("write @%s/FILE.star; kstar doc @%[1]s lists its files", name)
	}
	return runtime.Source{Path: path, Open: func(path string) (fs.File, error) {
		file, isInside := strings.CutPrefix(path, "@"+name+"/")
		if !isInside {
			return nil, errors.New("it is outside the library, which loads only its own files, and other libraries")
		}
		return library.Open(file)
	}}, nil
}

func (s *scriptSource) readStdin() io.Reader {
	if s.stdin != nil {
		return bytes.NewReader(s.stdin.Bytes())
	}
	s.stdin = &bytes.Buffer{}
	files.MarkRead(os.Stdin)
	return io.TeeReader(os.Stdin, s.stdin)
}
