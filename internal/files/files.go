// Package files reads and writes this machine's files, so that none is left half written under its name.
// Its errors have a kind.
package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kstar-run/kstar/internal/fault"
)

// partialName is the pattern of what is not whole yet.
const partialName = ".kstar-*.partial"

// Error gives an error of the system, or nil, its kind.
func Error(verb, path string, err error) error {
	kind := fault.Failed
	switch {
	case err == nil || fault.KindOf(err) != fault.Mistake:
		return err
	case errors.Is(err, fs.ErrNotExist):
		kind = fault.NotFound
	case errors.Is(err, fs.ErrPermission):
		kind = fault.Forbidden
	}
	return fault.New(kind, "cannot %s %s: %w", verb, path, withoutPath(err))
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// Open is [os.Open], but gives up when ctx ends, as a named pipe may never get a writer.
func Open(ctx context.Context, path string) (*os.File, error) {
	opened, failed := make(chan *os.File), make(chan error, 1)
	go func() {
		file, err := os.Open(path) //nolint:gosec // the caller's choice
		if err != nil {
			failed <- err
			return
		}
		select {
		case opened <- file:
		case <-ctx.Done():
			file.Close()
		}
	}()
	select {
	case file := <-opened:
		return file, nil
	case err := <-failed:
		return nil, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// MakeParents makes the folders above a file, as mkdir -p does.
func MakeParents(path string) error {
	if os.IsPathSeparator(path[len(path)-1]) {
		return fault.New(fault.Invalid, "cannot write %s: that names a folder", path).WithHint("add the name that the file is to have")
	}
	return Error("make the folder of", path, os.MkdirAll(filepath.Dir(path), fs.ModePerm))
}

// WriteAtomically puts what write produces at path, with mode 0600, if write succeeds.
// Until then, and otherwise, whatever was at path stays as it was. A link is followed.
func WriteAtomically(path string, write func(*os.File) error) error {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fault.New(fault.Invalid, "cannot write %s: it is not a regular file", path).WithHint("give the name that the file is to have")
	}
	file, err := os.CreateTemp(filepath.Dir(path), partialName)
	if err != nil {
		return fault.New(fault.Invalid, "cannot write %s: %w", path, withoutPath(err)).WithHint("its folder must exist, and be writable")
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
