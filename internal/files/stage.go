package files

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/localguard"
)

// ownersFolder are the rights that every copied folder has, so that it can be filled, moved and removed.
const ownersFolder = 0o700

// A Stage is a new folder that no other user can enter, and that no name or link leads out of.
type Stage struct {
	root *os.Root
	warn func(string)
}

// WriteFolder makes destination a copy of what fill puts in a stage. Nothing appears there unless fill succeeds. A
// folder that is there already keeps what the copy does not replace, and its files are replaced as by [WriteWithMode].
// warn is told of what is left out, of links that lead out, and of what a link replaces.
func WriteFolder(ctx context.Context, destination string, warn func(string), fill func(*Stage) error) error {
	destination = filepath.Clean(destination)
	localguard.NoteMaking(ctx, destination)
	home := filepath.Dir(destination)
	info, err := os.Stat(destination)
	merging := err == nil && info.IsDir()
	if merging {
		home = destination
	} else if _, err := os.Lstat(destination); err == nil {
		return fault.New(fault.Invalid, "cannot make the folder %s: there is a file of that name", destination)
	} else if err := os.MkdirAll(home, fs.ModePerm); err != nil {
		return Error("make the folder of", destination, err)
	}
	private, err := os.MkdirTemp(home, partialName)
	if err != nil {
		return Error("write in", home, err)
	}
	defer os.RemoveAll(private)
	staged := filepath.Join(private, "tree") // which gets the mode of the folder that is copied
	if err := fillStage(staged, warn, fill); err != nil {
		return Error("unpack into", destination, err)
	}
	if !merging {
		return Error("make the folder", destination, os.Rename(staged, destination))
	}
	inPlace := map[string]bool{}
	if err := merge(staged, destination, ".", func(from, to, name string) error {
		return EntryError(ctx, name, Error("replace", to, prepare(ctx, from, to, warn, inPlace)))
	}); err != nil {
		return Error("add to", destination, err)
	}
	return Error("finish adding to", destination, merge(staged, destination, ".", func(from, to, _ string) error {
		if inPlace[to] {
			return overwrite(from, to, private)
		}
		return os.Rename(from, to)
	}))
}

func fillStage(folder string, warn func(string), fill func(*Stage) error) error {
	if err := os.Mkdir(folder, ownersFolder); err != nil {
		return err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	return fill(&Stage{root: root, warn: warn})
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
// It adds to inPlace a file that is to be overwritten.
func prepare(ctx context.Context, from, to string, warn func(string), inPlace map[string]bool) error {
	old, err := toReplace(ctx, to)
	if old == nil || err != nil {
		return err
	}
	staged, err := os.Lstat(from)
	switch {
	case err != nil:
		return err
	case staged.IsDir() || old.IsDir():
		return onOneSide(to, "a folder")
	case isLink(staged):
		target, err := os.Readlink(from)
		if before, _ := os.Readlink(to); err == nil && before != target { // what is no link has none
			warn(fmt.Sprintf("%q is replaced by a link to %q", to, target))
		}
		return err
	case isLink(old):
		return onOneSide(to, "a link")
	case !old.Mode().IsRegular():
		return onOneSide(to, "a regular file")
	}
	if err := os.Chmod(from, 0o600); err != nil { // its own mode may not let it be opened
		return err
	}
	file, err := os.Open(from) //nolint:gosec // it is in the stage
	if err != nil {
		return err
	}
	defer file.Close()
	inPlace[to], err = inheritOrKeep(file, staged.Mode().Perm(), to, old)
	return err
}

func onOneSide(path, what string) error {
	return fault.New(fault.Invalid, "%s is %s on only one side, so nothing was copied", path, what).
		WithHint("remove it, or copy to a new folder")
}
