//go:build unix

package files

import (
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// descriptorOf returns the one of the process's own descriptors for which a path is another name, or else -1.
func descriptorOf(path string) int {
	folder, name := filepath.Split(filepath.Clean(path))
	number, err := strconv.Atoi(name)
	switch {
	case folder+name == "/dev/stdout":
		return unix.Stdout
	case folder+name == "/dev/stderr":
		return unix.Stderr
	case err == nil && (folder == "/dev/fd/" || folder == "/proc/self/fd/"):
		return number
	}
	return -1
}

// isInherited reports whether a path is another name for one of the process's own descriptors.
func isInherited(path string) bool { return descriptorOf(path) >= 0 }

// duplicate returns a file that shares its offset with the descriptor that an inherited path names.
func duplicate(path string) (*os.File, error) {
	copied, err := unix.FcntlInt(uintptr(descriptorOf(path)), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(copied), path), nil
}
