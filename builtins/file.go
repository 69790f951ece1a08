package builtins

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
)

// A pathArg is the path of a local file.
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

// writeAtomically puts what write produces at path, with mode 0600, if write succeeds.
// Until then, and otherwise, whatever was at path stays as it was.
func writeAtomically(path string, write func(*os.File) error) error {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fault.New(fault.Invalid, "cannot write %s: it is not a regular file", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".kstar-*.partial")
	if err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return fault.New(fault.Invalid, "cannot write %s: %w", path, err).WithHint("its folder must exist, and be writable")
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := write(file); err != nil {
		return err
	}
	if err = errors.Join(file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return fault.New(fault.Failed, "all that was meant for %s had arrived, but could not be saved: %w", path, err)
	}
	return nil
}
