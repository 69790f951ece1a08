package files

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"github.com/kstar-run/kstar/internal/fault"
)

// mergeInto gives the staged entries their places in a folder that exists. It first moves each beside its place, which
// proves that it can be renamed there, so that a refusal comes before anything is replaced.
func mergeInto(ctx context.Context, staged, destination string, warn func(string)) error {
	type step struct {
		from, to string
		inPlace  bool
	}
	var steps []step
	waiting := waitingFolders{}
	defer waiting.remove()
	err := merge(staged, destination, ".", func(from, to, name string) error {
		inPlace, err := prepare(ctx, from, to, warn)
		if err == nil && !inPlace {
			from, err = waiting.moveBeside(from, to)
		}
		steps = append(steps, step{from: from, to: to, inPlace: inPlace})
		return EntryError(ctx, name, Error("write", to, err))
	})
	if err != nil {
		return Error("add to", destination, err)
	}
	for _, next := range steps {
		if next.inPlace {
			err = overwrite(next.from, next.to, destination)
		} else {
			err = os.Rename(next.from, next.to)
		}
		if err != nil {
			err = Error("replace", next.to, err)
			return fault.Wrap(err, "%w; other files may have been replaced", err)
		}
	}
	return nil
}

// waitingFolders has, for each folder that gets entries, a private one inside it in which those wait.
type waitingFolders map[string]string

func (w waitingFolders) moveBeside(from, to string) (moved string, err error) {
	folder := filepath.Dir(to)
	if w[folder] == "" {
		w[folder], err = os.MkdirTemp(folder, partialName)
		if err != nil {
			return "", err
		}
	}
	moved = filepath.Join(w[folder], filepath.Base(to))
	err = os.Rename(from, moved)
	if errors.Is(err, syscall.EXDEV) {
		return "", fault.New(fault.Invalid, "%s is on another file system, so nothing was copied", folder).
			WithHint("copy to that folder by itself")
	}
	return moved, err
}

func (w waitingFolders) remove() {
	for _, private := range w {
		_ = os.RemoveAll(private) // the copy's own outcome counts
	}
}

// merge calls act for each entry of a folder and its place in another, and enters the folders that both have.
// name is the entry's path from where the merge began.
func merge(from, to, name string, act func(from, to, name string) error) error {
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		from, to, name := filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name()), path.Join(name, entry.Name())
		if entry.IsDir() && isFolder(to) {
			err = merge(from, to, name, act)
		} else {
			err = act(from, to, name)
		}
		if err != nil {
			break
		}
	}
	return err
}

func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// prepare makes a staged entry fit to take its place, or says why it may not.
// It reports whether that is a file which is to be overwritten.
func prepare(ctx context.Context, from, to string, warn func(string)) (inPlace bool, _ error) {
	old, err := toReplace(ctx, to)
	if old == nil || err != nil {
		return false, err
	}
	staged, err := os.Lstat(from)
	switch {
	case err != nil:
		return false, err
	case staged.IsDir() || old.IsDir():
		return false, onOneSide(to, "a folder")
	case isLink(staged):
		target, err := os.Readlink(from)
		if before, _ := os.Readlink(to); err == nil && before != target { // what is no link has none
			warn(fmt.Sprintf("%q is replaced by a link to %q", to, target))
		}
		return false, err
	case isLink(old):
		return false, onOneSide(to, "a link")
	case !old.Mode().IsRegular():
		return false, onOneSide(to, "a regular file")
	}
	if err := os.Chmod(from, 0o600); err != nil { // its own mode may not let it be opened
		return false, err
	}
	file, err := os.Open(from) //nolint:gosec // it is in the stage
	if err != nil {
		return false, err
	}
	defer file.Close()
	return inheritOrKeep(file, staged.Mode().Perm(), to, old)
}

func onOneSide(path, what string) error {
	return fault.New(fault.Invalid, "%s is %s on only one side, so nothing was copied", path, what).
		WithHint("remove it, or copy to a new folder")
}
