package files

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kstar-run/kstar/internal/fault"
)

// ownersFolder are the rights that every copied folder has, so that it can be filled, moved and removed.
const ownersFolder = 0o700

// A Stage is a new folder that no other user can enter, and that no name or link leads out of.
type Stage struct {
	root    *os.Root
	warn    func(string)
	windows bool              // whether the rules of that system apply
	names   map[string]string // under those rules, the paths of its entries by their upper case
}

// WriteFolder makes destination a copy of what fill puts in a stage. Nothing appears there unless fill succeeds. A
// folder that is there already keeps what the copy does not replace, and its files are replaced as by [WriteWithMode].
// warn is told of what is left out, of links that lead out, and of what a link replaces.
func WriteFolder(ctx context.Context, destination string, warn func(string), fill func(*Stage) error) error {
	if err := checkDestination(destination, onWindows); err != nil {
		return err
	}
	destination = filepath.Clean(destination)
	noteMaking(ctx, destination)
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
	err = fillStage(staged, warn, func(stage *Stage) error {
		if err := fill(stage); err != nil || !merging {
			return err
		}
		return stage.checkCaseIn(ctx, destination)
	})
	if err != nil {
		return Error("unpack into", destination, err)
	}
	if !merging {
		return Error("make the folder", destination, os.Rename(staged, destination))
	}
	return mergeInto(ctx, staged, destination, warn)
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
	return fill(&Stage{root: root, warn: warn, windows: onWindows, names: map[string]string{}})
}
