package files

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// Pack adds a folder to an archive under a name, with modes and links, and without owners. A file that changes
// meanwhile is added again, and only its last entry is right. warn is told of what is left out, unless it is excluded.
func Pack(ctx context.Context, archive *tar.Writer, name, folder string, exclude Patterns, warn func(string)) error {
	folder += string(filepath.Separator) // which follows a link
	return filepath.WalkDir(folder, func(at string, entry fs.DirEntry, err error) error {
		relative, _ := filepath.Rel(folder, at) // it is below it
		relative = filepath.ToSlash(relative)
		switch {
		case err != nil:
		case exclude.Match(relative):
			return skip(entry)
		case entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0:
			warn(leftOut(at))
		default:
			err = packEntry(ctx, archive, path.Join(name, relative), at, entry)
		}
		switch {
		case err == nil || relative == ".":
			return Error("read", at, err)
		case errors.Is(err, fs.ErrNotExist):
			warn(HasGone(at))
		case errors.Is(err, fs.ErrPermission) && entry.Name() == LostAndFound:
			warn(MayNotBeRead(at))
		default:
			return EntryError(ctx, relative, Error("read", at, err))
		}
		return skip(entry)
	})
}

// skip returns what makes a walk pass over an entry.
func skip(entry fs.DirEntry) error {
	if entry.IsDir() {
		return fs.SkipDir
	}
	return nil
}

func packEntry(ctx context.Context, archive *tar.Writer, name, at string, entry fs.DirEntry) error {
	if entry.Type()&fs.ModeSymlink != 0 {
		info, err := entry.Info()
		if err != nil {
			return err
		}
		target, err := os.Readlink(at)
		if err != nil {
			return err
		}
		header := headerOf(tar.TypeSymlink, name, info)
		header.Linkname = filepath.ToSlash(target)
		return archive.WriteHeader(header)
	}
	file, err := os.Open(at) //nolint:gosec // the caller's choice
	if err != nil {
		return err
	}
	defer file.Close()
	if !entry.IsDir() {
		return Reread(ctx, fmt.Sprintf("%q", at), func() error { return packFile(ctx, archive, name, file) })
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := headerOf(tar.TypeDir, name, withUnixMode(info, file, onWindows))
	header.Mode |= ownersFolder
	return archive.WriteHeader(header)
}

func packFile(ctx context.Context, archive *tar.Writer, name string, file *os.File) error {
	reading, err := BeginReading(file)
	if err != nil {
		return err
	}
	header := headerOf(tar.TypeReg, name, reading.Info)
	header.Size = reading.Size
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	written, err := reading.CopyTo(ctx, archive)
	if errors.Is(err, ErrChanged) {
		if _, err := io.CopyN(archive, zeros{}, reading.Size-written); err != nil {
			return err
		}
	}
	return err
}

func headerOf(kind byte, name string, info fs.FileInfo) *tar.Header {
	// GNU's format takes a name as the bytes that it is, and busybox reads it too.
	return &tar.Header{
		Format: tar.FormatGNU, Typeflag: kind, Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(),
	}
}

// zeros fill an entry up to the size that its header has promised.
type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}
