package main

import (
	"bytes"
	"io"
	"os"
	"strings"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/internal/local/files"
	"github.com/kstar-run/kstar/runtime"
)

// A scriptSource is the script that "kstar run" is given. It can be compiled again, with other libraries.
type scriptSource struct {
	path  string        // empty for code, and - for standard input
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
	switch s.path {
	case "":
		source.Path, source.Text = "<eval>", strings.NewReader(s.code)
	case "-":
		source.Path, source.Text = "<stdin>", s.readStdin()
	}
	return rt.Compile(source)
}

func (s *scriptSource) readStdin() io.Reader {
	if s.stdin != nil {
		return bytes.NewReader(s.stdin.Bytes())
	}
	s.stdin = &bytes.Buffer{}
	files.MarkRead(os.Stdin)
	return io.TeeReader(os.Stdin, s.stdin)
}
