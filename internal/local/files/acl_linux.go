package files

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// keepACL gives file the access control list of the file at path, or none if that has none. Under such a list the
// group's part of a mode is only a limit, so the mode alone would give rights to other users than before.
func keepACL(file *os.File, path string) error {
	const name, largestValue = "system.posix_acl_access", 64 << 10
	list := make([]byte, largestValue)
	size, err := unix.Lgetxattr(path, name, list)
	if err == nil {
		return unix.Fsetxattr(int(file.Fd()), name, list[:size], 0)
	}
	if errors.Is(err, unix.ENODATA) {
		err = unix.Fremovexattr(int(file.Fd()), name) // which the folder may have given it
	}
	if errors.Is(err, unix.ENODATA) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
