package files

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func modeOf(t *testing.T, path string) fs.FileMode {
	t.Helper()
	info, err := os.Lstat(path)
	must(t, err)
	return info.Mode()
}

func TestAReplacedFileGainsNoRightToReadOrWrite(t *testing.T) {
	for _, test := range []struct{ old, copied, want fs.FileMode }{
		{old: 0o600, copied: 0o644, want: 0o600},
		{old: 0o400, copied: 0o600, want: 0o400},
		{old: 0o644, copied: 0o600, want: 0o600},
		{old: 0o640, copied: 0o777, want: 0o750},
	} {
		folder := t.TempDir()
		for _, name := range []string{"single", "inside"} {
			must(t, os.WriteFile(filepath.Join(folder, name), nil, 0o600))
			must(t, os.Chmod(filepath.Join(folder, name), test.old))
		}
		must(t, WriteWithMode(bounded.Context(t), folder+"/single", test.copied, func(*os.File) error { return nil }))
		must(t, unpack(archiveOf(t, &tar.Header{Name: "inside", Mode: int64(test.copied)}), folder, nil))
		if single, inside := modeOf(t, folder+"/single"), modeOf(t, folder+"/inside"); single != test.want || inside != test.want {
			t.Errorf("%s over %s: got %s, and %s in a folder; want %s", test.copied, test.old, single, inside, test.want)
		}
	}
}

func TestAReplacedFileKeepsItsAccessControlList(t *testing.T) {
	const name = "system.posix_acl_access"
	// user::rw-, user:7:r--, group::---, mask::r--, other::---
	const list = "\x02\x00\x00\x00" + "\x01\x00\x06\x00\xff\xff\xff\xff" + "\x02\x00\x04\x00\x07\x00\x00\x00" +
		"\x04\x00\x00\x00\xff\xff\xff\xff" + "\x10\x00\x04\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff"
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, nil, 0o600))
	if err := unix.Setxattr(path, name, []byte(list), 0); err != nil {
		t.Skipf("this file system takes no such list: %v", err)
	}
	must(t, WriteWithMode(bounded.Context(t), path, 0o644, func(*os.File) error { return nil }))
	kept := make([]byte, len(list))
	if _, err := unix.Getxattr(path, name, kept); err != nil || string(kept) != list {
		t.Fatalf("got %q and %v", kept, err)
	}
}

func TestPartialOutputReplacesNoLink(t *testing.T) {
	path := filepath.Join(t.TempDir(), "dump")
	must(t, os.Symlink("elsewhere", path+PartialSuffix))
	kept, err := WriteOutput(bounded.Context(t), path, true, func(w io.Writer) error {
		io.WriteString(w, "half")
		return errors.New("cut")
	})
	if kept || !strings.Contains(err.Error(), "it is a link") || modeOf(t, path+PartialSuffix).Type() != fs.ModeSymlink {
		t.Fatalf("got %v and %v", kept, err)
	}
}
