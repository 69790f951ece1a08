package files

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kstar-run/kstar/internal/fault"
)

// errOtherOwner marks the failure to give a new file the owner of an old one.
var errOtherOwner = errors.New("its owner")

// AsItsOwner is the hint for a file whose owner cannot be kept.
const AsItsOwner = "remove it first, or write it as its owner"

// inheritOrKeep is [inherit], unless only writing in place keeps the owner. That takes a file which can be written and
// restored, and whose mode hides all that mode would.
func inheritOrKeep(file *os.File, mode fs.FileMode, path string, old fs.FileInfo) (inPlace bool, _ error) {
	refusal := inherit(file, mode, path, old)
	if !errors.Is(refusal, errOtherOwner) {
		return false, refusal
	}
	kept, err := os.OpenFile(path, os.O_RDWR, 0) //nolint:gosec // the caller's choice
	if err != nil {
		return false, refusal
	}
	defer kept.Close()
	if old.Mode()&^mode&0o044 != 0 {
		return false, modeCannotBeGiven(path, mode, old)
	}
	return true, nil
}

func modeCannotBeGiven(path string, mode fs.FileMode, old fs.FileInfo) error {
	return fault.New(fault.Forbidden, "cannot replace %s: its owner cannot be kept with the mode %#o in place of %#o",
		path, mode.Perm(), old.Mode().Perm()).WithHint(AsItsOwner)
}

// overwriteUnlessChmodded is [overwrite] for a temporary file whose writer may have asked for a mode that old lacks.
func overwriteUnlessChmodded(file *os.File, path string, old fs.FileInfo) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	mode := info.Mode().Perm()
	if mode&0o177 != 0 && mode != old.Mode().Perm() {
		return modeCannotBeGiven(path, mode, old)
	}
	return overwrite(file.Name(), path, filepath.Dir(path))
}

// overwrite gives the file at to the content of the one at from. It holds the old content in the folder scratch
// meanwhile, and puts that back if the new does not fit. If that fails too, the error says where it has been left.
func overwrite(from, to, scratch string) error {
	source, err := os.Open(from) //nolint:gosec // it is a temporary file of this package
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_RDWR, 0) //nolint:gosec // the caller's choice
	if err != nil {
		return err
	}
	defer target.Close()
	backup, err := os.CreateTemp(scratch, partialName)
	if err != nil {
		return err
	}
	defer backup.Close()
	err = refill(backup, target)
	if err == nil {
		err = refill(target, source)
		if err != nil && refill(target, backup) != nil {
			return fault.New(fault.Failed, "%s is left incomplete, and its old content is in %s: %w",
				to, backup.Name(), withoutPath(err))
		}
	}
	_ = os.Remove(backup.Name()) // the write's own outcome counts
	return err
}

// refill makes all of one file's content that of another.
func refill(to, from *os.File) error {
	_, rewindTo := to.Seek(0, io.SeekStart)
	_, rewindFrom := from.Seek(0, io.SeekStart)
	if err := errors.Join(rewindTo, rewindFrom, to.Truncate(0)); err != nil {
		return err
	}
	if _, err := io.Copy(to, from); err != nil {
		return err
	}
	return to.Sync()
}
