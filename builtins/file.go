package builtins

import (
	"io/fs"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
)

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
