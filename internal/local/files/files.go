// Package files reads and writes this machine's files, so that none is left half written under its name.
// Its errors have a kind.
package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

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
	if linkErr, ok := errors.AsType[*os.LinkError](err); ok {
		return linkErr.Err
	}
	return err
}

// shellWord matches the start of a path that only a shell would understand.
var shellWord = regexp.MustCompile(`^(~$|~([A-Za-z_][\w.-]*)?/|\$\{?[A-Za-z_]\w*\}?/|-$)`)

// CheckLiteral refuses to write to a path such as ~/x or $HOME/x, which would make a folder that is named so.
func CheckLiteral(path string) error {
	if word := strings.TrimSuffix(shellWord.FindString(path), "/"); word != "" {
		return fault.New(fault.Invalid,
			"cannot write %s: no shell reads this path, so %s would be taken as a name", path, word).
			WithHint("give the full path, or ./%s if that is the name", path)
	}
	return nil
}

// makeParents makes the folders above a file, as mkdir -p does.
func makeParents(ctx context.Context, path string) error {
	if err := checkDestination(path, onWindows); err != nil {
		return err
	}
	if os.IsPathSeparator(path[len(path)-1]) {
		return fault.New(fault.Invalid, "cannot write %s: that names a folder", path).
			WithHint("add the name that the file is to have")
	}
	noteMaking(ctx, filepath.Dir(path))
	return Error("make the folder of", path, os.MkdirAll(filepath.Dir(path), fs.ModePerm))
}

// MakeFolder does as mkdir -p -m does, but leaves the mode of a folder that exists, and obeys the umask.
func MakeFolder(ctx context.Context, path string, mode fs.FileMode) error {
	if err := checkDestination(path, onWindows); err != nil {
		return err
	}
	noteMaking(ctx, path)
	err := os.MkdirAll(filepath.Dir(filepath.Clean(path)), fs.ModePerm)
	if err == nil {
		err = os.MkdirAll(path, mode)
	}
	return Error("make the folder", path, err)
}

// Remove removes a file or an empty folder, or with recursive any folder. It follows no link.
func Remove(ctx context.Context, path string, recursive bool) error {
	if _, name := filepath.Split(path); name == "" || name == "." || name == ".." {
		return fault.New(fault.Invalid, "cannot remove %s: it does not end in a name", path)
	}
	info, err := os.Lstat(path)
	if err == nil {
		err = requireOwn(ctx, "remove", path)
	}
	switch {
	case err != nil:
	case recursive:
		err = os.RemoveAll(path)
	default:
		err = os.Remove(path)
		if errors.Is(err, fs.ErrExist) && info.IsDir() {
			return fault.New(fault.Invalid, "cannot remove %s: the folder is not empty", path).WithHint("pass recursive=True")
		}
	}
	return Error("remove", path, err)
}
