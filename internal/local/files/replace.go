package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kstar-run/kstar/internal/fault"
)

// WriteAtomically is [WriteWithMode] for a file that only its owner may use.
func WriteAtomically(ctx context.Context, path string, write func(*os.File) error) error {
	return WriteWithMode(ctx, path, 0o600, write)
}

// WriteWithMode makes the folders above path, and puts there what write produces, if write succeeds. Until then, and
// otherwise, whatever was at path stays as it was. A link is followed. A file that is replaced keeps its owner, and
// limits mode as [LimitMode] says. write may then set any other mode. Where the owner cannot be given to a new file,
// the old one is written in place. One of the process's own outputs, such as /dev/stdout, is added to.
func WriteWithMode(ctx context.Context, path string, mode fs.FileMode, write func(*os.File) error) error {
	if isInherited(path) && GetsOutputAsItComes(path) {
		return passOnWhole(ctx, path, write)
	}
	if err := makeParents(ctx, path); err != nil {
		return err
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	old, err := fileToReplace(ctx, path)
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), partialName)
	if err != nil {
		return fault.New(fault.Invalid, "cannot write %s: %w", path, withoutPath(err)).
			WithHint("its folder must exist, and be writable")
	}
	defer os.Remove(file.Name())
	defer file.Close()
	inPlace, err := inheritOrKeep(file, mode, path, old)
	if err != nil {
		return Error("write", path, err)
	}
	if err := write(file); err != nil {
		return err
	}
	if inPlace {
		return Error("write", path, overwriteUnlessChmodded(file, path, old))
	}
	err = errors.Join(file.Sync(), file.Close())
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return fault.New(fault.Failed, "all that was meant for %s had arrived, but could not be saved: %w",
			path, withoutPath(err))
	}
	return nil
}

// toReplace returns what a write to path would replace, or nil. Every write of this package asks it first.
func toReplace(ctx context.Context, path string) (fs.FileInfo, error) {
	old, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		noteMaking(ctx, path)
		return nil, nil
	}
	if err == nil {
		err = requireOwn(ctx, "replace", path)
	}
	return old, Error("write", path, err)
}

// fileToReplace is [toReplace] for a regular file, which may take the place only of another.
func fileToReplace(ctx context.Context, path string) (fs.FileInfo, error) {
	old, err := toReplace(ctx, path)
	switch {
	case old == nil || err != nil || old.Mode().IsRegular():
		return old, err
	case isLink(old):
		return nil, fault.New(fault.Invalid, "cannot write %s: it is a link, which a file does not replace", path).
			WithHint("remove the link first")
	}
	return nil, fault.New(fault.Invalid, "cannot write %s: it is not a regular file", path).
		WithHint("give the name that the file is to have")
}

func isLink(info fs.FileInfo) bool { return info.Mode()&fs.ModeSymlink != 0 }

// LimitMode returns the mode for a file that replaces one with the mode old. Nobody gains a right to read or write,
// and only those who could read or run the old file may run the new one.
func LimitMode(mode, old fs.FileMode) fs.FileMode { return mode.Perm() & (old | old&0o444>>2) }

// inherit gives file its mode, and makes it fit to replace old, which is at path and may be nil.
func inherit(file *os.File, mode fs.FileMode, path string, old fs.FileInfo) error {
	if old != nil {
		if err := keepOwner(file, path, old); err != nil {
			return err
		}
		if err := keepACL(file, path); err != nil {
			return err
		}
		mode = LimitMode(mode, old.Mode())
	}
	if err := file.Chmod(localMode(mode, onWindows)); err != nil && !hasNoModes(err) {
		return err
	}
	return nil
}

// hasNoModes reports whether the failure to set the mode of one's own file is that of a file system such as FAT,
// on which all files have the same.
func hasNoModes(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrPermission)
}
