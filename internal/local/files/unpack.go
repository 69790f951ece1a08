package files

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/kstar-run/kstar/internal/fault"
)

// An Archive is a [tar.Reader], or reads as one does.
type Archive interface {
	io.Reader
	Next() (*tar.Header, error)
}

// ErrBrokenArchive is the cause of an error that comes of an archive's form. Its sender may know the reason.
var ErrBrokenArchive = errors.New("the archive is broken")

// Unpack puts the entries of an archive, which is not trusted, in the stage, and returns the names of the regular
// files. A cut between two entries looks like the archive's end, so the caller needs other proof of that.
func (s *Stage) Unpack(ctx context.Context, entries Archive, exclude Patterns) (regular []string, _ error) {
	for {
		header, err := entries.Next()
		if err == io.EOF { //nolint:errorlint // a cut that wraps it is no end
			return regular, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrBrokenArchive, err)
		}
		if exclude.Match(header.Name) {
			continue
		}
		if err := s.reserveName(header.Name); err != nil {
			return nil, EntryError(ctx, header.Name, err)
		}
		if !filepath.IsLocal(header.Name) || header.Typeflag == tar.TypeLink && !filepath.IsLocal(header.Linkname) {
			return nil, fault.New(fault.Invalid, "the container sent %.200q, which would leave the destination", header.Name)
		}
		err = s.unpackEntry(header, entries)
		switch {
		case fault.KindOf(err) != fault.Mistake:
			return nil, err
		case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, fs.ErrNotExist):
			return nil, fmt.Errorf("%w at %.200q: %s", ErrBrokenArchive, header.Name, withoutPath(err).Error())
		case err != nil:
			return nil, EntryError(ctx, header.Name, s.unpackError(header, withoutPath(err)))
		case header.Typeflag == tar.TypeReg || header.Typeflag == tar.TypeLink && s.isRegular(header.Name):
			regular = append(regular, path.Clean(header.Name))
		}
	}
}

func (s *Stage) unpackError(header *tar.Header, cause error) error {
	if s.windows && header.Typeflag == tar.TypeSymlink {
		return fault.New(fault.Failed, "cannot make the link %.200q: %w", header.Name, cause).
			WithHint("turn on Developer Mode, without which Windows lets only an administrator make links")
	}
	return fault.New(fault.Failed, "cannot unpack %.200q: %w", header.Name, cause)
}

func (s *Stage) isRegular(name string) bool {
	info, err := s.root.Lstat(name)
	return err == nil && info.Mode().IsRegular()
}

// unpackEntry replaces nothing, so no entry can be written through an earlier link of its name.
func (s *Stage) unpackEntry(header *tar.Header, content io.Reader) error {
	name, mode := filepath.Clean(header.Name), header.FileInfo().Mode().Perm()
	switch header.Typeflag {
	case tar.TypeDir:
		if name != "." {
			if err := s.root.Mkdir(name, ownersFolder); err != nil {
				return err
			}
		}
		return s.root.Chmod(name, mode|ownersFolder)
	case tar.TypeReg:
		return s.create(name, mode, content)
	case tar.TypeLink:
		return s.root.Link(filepath.Clean(header.Linkname), name)
	case tar.TypeSymlink:
		target := filepath.ToSlash(header.Linkname)
		if path.IsAbs(target) || !filepath.IsLocal(filepath.Join(filepath.Dir(name), target)) {
			s.warn(fmt.Sprintf("the link %q leads out of the copy, to %q of this machine", name, header.Linkname))
		}
		return s.root.Symlink(header.Linkname, name)
	}
	s.warn(leftOut(name))
	return nil
}

func (s *Stage) create(name string, mode fs.FileMode, content io.Reader) error {
	file, err := s.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return cmp.Or(err, file.Chmod(localMode(mode, s.windows)), file.Close())
}

// Put makes a file in the stage, in place of any other of that name.
func (s *Stage) Put(name string, mode fs.FileMode, content io.Reader) error {
	if err := s.Remove(name); err != nil {
		return err
	}
	if err := s.root.MkdirAll(path.Dir(name), ownersFolder); err != nil {
		return err
	}
	return s.create(name, mode, content)
}

// Remove takes a file or an empty folder out of the stage, if it is there.
func (s *Stage) Remove(name string) error {
	if err := s.reserveName(name); err != nil { // or Windows might remove another entry
		return err
	}
	if err := s.root.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
