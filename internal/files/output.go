package files

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// PartialSuffix ends the name under which [WriteOutput] keeps what came before a failure.
const PartialSuffix = ".partial"

// WriteOutput saves the output of a command at path, as [WriteAtomically] does, and makes the folders above it.
// A device or a pipe gets the output as it comes. If write fails and keepPartial is set, what it has written is
// kept under path and [PartialSuffix], and kept reports that.
func WriteOutput(ctx context.Context, path string, keepPartial bool, write func(io.Writer) error) (kept bool, _ error) {
	if info, err := os.Stat(path); err == nil && !info.IsDir() && (!info.Mode().IsRegular() || isInherited(path)) {
		file, err := open(ctx, path, os.O_WRONLY|os.O_APPEND)
		if err != nil {
			return false, openError(ctx, "write", "reader", path, err)
		}
		defer file.Close()
		defer context.AfterFunc(ctx, func() { file.Close() })() // its reader may have stopped
		return false, write(file)
	}
	if err := MakeParents(path); err != nil {
		return false, err
	}
	err := WriteAtomically(path, func(file *os.File) error {
		err := write(file)
		if info, statErr := file.Stat(); err != nil && keepPartial && statErr == nil && info.Size() > 0 {
			keepErr := errors.Join(file.Close(), os.Rename(file.Name(), path+PartialSuffix))
			kept = keepErr == nil
			return errors.Join(err, Error("keep", path+PartialSuffix, keepErr))
		}
		return err
	})
	return kept, err
}

// isInherited reports whether a path is another name for one of the process's own descriptors.
func isInherited(path string) bool {
	path = filepath.Clean(path)
	return path == "/dev/stdout" || path == "/dev/stderr" || strings.HasPrefix(path, "/dev/fd/") ||
		strings.HasPrefix(path, "/proc/self/fd/")
}
