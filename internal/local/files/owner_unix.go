//go:build unix

package files

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kstar-run/kstar/internal/fault"
)

// keepOwner gives file the user and the group of old, which is at path. It does without a group that it may not give,
// if that has the same rights as everyone else.
func keepOwner(file *os.File, path string, old fs.FileInfo) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	has, wants := info.Sys().(*syscall.Stat_t), old.Sys().(*syscall.Stat_t)
	if has.Uid == wants.Uid && has.Gid == wants.Gid {
		return nil
	}
	err = file.Chown(int(wants.Uid), int(wants.Gid))
	if mode := old.Mode(); err == nil || has.Uid == wants.Uid && mode>>3&0o7 == mode&0o7 {
		return nil
	}
	return fault.New(fault.Forbidden, "cannot replace %s: %w, %d:%d, cannot be kept: %w",
		path, errOtherOwner, wants.Uid, wants.Gid, withoutPath(err)).WithHint(AsItsOwner)
}

// checkAccess returns an error if this user may not write to what is at path.
func checkAccess(path string) error { return unix.Access(path, unix.W_OK) }
