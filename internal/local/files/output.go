package files

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"os"
	"sync"
)

// PartialSuffix ends the name under which [WriteOutput] keeps what came before a failure.
const PartialSuffix = ".partial"

// WriteOutput saves the output of a command at path, as [WriteAtomically] does.
// A device or a pipe gets the output as it comes. If write fails and keepPartial is set, what it has written is
// kept under path and [PartialSuffix], and kept reports that.
func WriteOutput(ctx context.Context, path string, keepPartial bool, write func(io.Writer) error) (kept bool, _ error) {
	if GetsOutputAsItComes(path) {
		file, err := openOutput(ctx, path)
		if err != nil {
			return false, openError(ctx, "write", "reader", path, err)
		}
		defer file.Close()
		defer context.AfterFunc(ctx, func() { file.Close() })() // its reader may have stopped
		return false, write(file)
	}
	err := WriteAtomically(ctx, path, func(file *os.File) error {
		saving := &savingWriter{file: file}
		err := write(saving)
		saving.syncing.Wait()
		err = cmp.Or(err, Error("write", path, saving.err))
		if info, statErr := file.Stat(); err != nil && keepPartial && statErr == nil && info.Size() > 0 {
			keepErr := keepAs(ctx, file, path+PartialSuffix)
			kept = keepErr == nil
			return errors.Join(err, Error("keep", path+PartialSuffix, keepErr))
		}
		return err
	})
	return kept, err
}

// openOutput opens a path that [GetsOutputAsItComes]. A regular file is written through the descriptor that has it
// open, since a new one would have its own offset, and what the shell wrote next would land on top of the output.
func openOutput(ctx context.Context, path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && isInherited(path) {
		return duplicate(path)
	}
	return open(ctx, path, os.O_WRONLY|os.O_APPEND)
}

// GetsOutputAsItComes reports whether [WriteOutput] writes straight to path, as to a device or a pipe.
func GetsOutputAsItComes(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && (!info.Mode().IsRegular() || isInherited(path))
}

// passOnWhole gives a device or a pipe what write produces, if write succeeds.
func passOnWhole(ctx context.Context, path string, write func(*os.File) error) error {
	held, err := os.CreateTemp("", partialName)
	if err != nil {
		return Error("hold what is meant for", path, err)
	}
	defer os.Remove(held.Name())
	defer held.Close()
	if err := write(held); err != nil {
		return err
	}
	_, err = WriteOutput(ctx, path, false, func(to io.Writer) error {
		_, err := io.Copy(to, io.NewSectionReader(held, 0, math.MaxInt64))
		return Error("write", path, err)
	})
	return err
}

// keepAs closes a file that is not whole, and gives it a name.
func keepAs(ctx context.Context, file *os.File, path string) error {
	old, err := fileToReplace(ctx, path)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := errors.Join(inherit(file, info.Mode().Perm(), path, old), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// A savingWriter has the disk take a large file while more of it arrives, so that little is left to wait for at its
// end.
type savingWriter struct {
	file    *os.File
	unsaved int
	syncing sync.WaitGroup
	err     error // of a sync, which the system reports only once
}

func (w *savingWriter) Write(p []byte) (int, error) {
	const portion = 16 << 20
	w.unsaved += len(p)
	if w.unsaved > portion {
		w.syncing.Wait()
		w.unsaved = 0
		w.syncing.Go(func() { w.err = cmp.Or(w.err, w.file.Sync()) })
	}
	return w.file.Write(p)
}
