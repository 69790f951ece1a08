package files

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/kstar-run/kstar/internal/fault"
)

// Pack adds a folder to an archive under a name, with modes and links, and without owners.
// warn is told of what is left out.
func Pack(archive *tar.Writer, name, folder string, warn func(string)) error {
	folder += string(filepath.Separator) // which follows a link
	return filepath.WalkDir(folder, func(at string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		relative, _ := filepath.Rel(folder, at) // it is below it
		switch {
		case err != nil:
		case info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0:
			warn(leftOut(at))
		default:
			err = packEntry(archive, path.Join(name, filepath.ToSlash(relative)), at, info)
		}
		return Error("read", at, err)
	})
}

func packEntry(archive *tar.Writer, name, at string, info fs.FileInfo) (err error) {
	// GNU's format takes a name as the bytes that it is, and busybox reads it too.
	header := &tar.Header{Format: tar.FormatGNU, Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	switch {
	case info.IsDir():
		header.Typeflag, header.Mode = tar.TypeDir, header.Mode|ownersFolder
		return archive.WriteHeader(header)
	case !info.Mode().IsRegular():
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = os.Readlink(at); err != nil {
			return err
		}
		return archive.WriteHeader(header)
	}
	size, copyTo, err := Measure(at, info)
	if err != nil {
		return err
	}
	header.Typeflag, header.Size = tar.TypeReg, size
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	return copyTo(archive)
}

const (
	// largestPage is the most that a file in /proc or /sys states as its size, whatever it holds.
	largestPage = 64 << 10
	// maxUnsized is how much of such a file is held in memory.
	maxUnsized = 256 << 20
)

// Measure returns the true size of a regular file, and the function that copies just so many bytes or fails.
func Measure(path string, info fs.FileInfo) (size int64, copyTo func(io.Writer) error, err error) {
	if info.Size() > largestPage {
		return info.Size(), func(to io.Writer) error { return CopyWhole(to, path, info.Size()) }, nil
	}
	file, err := os.Open(path) //nolint:gosec // the caller's choice
	if err != nil {
		return 0, nil, Error("read", path, err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxUnsized+1))
	if len(content) > maxUnsized {
		return 0, nil, fault.New(fault.Limit, "%s states no size, and holds more than 256 MiB", path).
			WithHint("stream it to a command, as stdin")
	}
	return int64(len(content)), func(to io.Writer) error {
		_, err := to.Write(content)
		return err
	}, Error("read", path, err)
}

// CopyWhole copies a file that must have the size given.
func CopyWhole(to io.Writer, path string, size int64) error {
	file, err := os.Open(path) //nolint:gosec // the caller's choice
	if err != nil {
		return Error("read", path, err)
	}
	defer file.Close()
	// The last byte is held back until the file is known to end there.
	_, err = io.CopyN(to, file, size-1)
	var rest []byte
	if err == nil {
		rest, err = io.ReadAll(io.LimitReader(file, 2))
	}
	if errors.Is(err, io.EOF) || err == nil && int64(len(rest)) != min(size, 1) {
		return fault.New(fault.Failed, "the size of %s changed while it was read", path)
	}
	if err == nil {
		_, err = to.Write(rest)
	}
	return Error("read", path, err)
}
