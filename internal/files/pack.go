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
	header.Typeflag, header.Size = tar.TypeReg, info.Size()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	return CopyWhole(archive, at, info.Size())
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
