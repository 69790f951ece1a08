package files

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kstar-run/kstar/internal/fault"
)

// ownersFolder are the rights that every copied folder has, so that it can be filled, moved and removed.
const ownersFolder = 0o700

// Unpack makes destination a copy of the folder in a tar archive, which is not trusted. Nothing appears
// there before archive has given [io.EOF]. A folder that is there already keeps what the archive does not
// replace. warn is told of what is left out, and of links that lead out.
func Unpack(archive io.Reader, destination string, warn func(string)) error {
	destination = filepath.Clean(destination)
	home := filepath.Dir(destination)
	info, err := os.Stat(destination)
	merging := err == nil && info.IsDir()
	if merging {
		home = destination
	} else if _, err := os.Lstat(destination); err == nil {
		return fault.New(fault.Invalid, "cannot make the folder %s: there is a file of that name", destination)
	} else if err := os.MkdirAll(home, fs.ModePerm); err != nil {
		return Error("make the folder of", destination, err)
	}
	stage, err := os.MkdirTemp(home, partialName)
	if err != nil {
		return Error("write in", home, err)
	}
	defer os.RemoveAll(stage)
	if err := extract(archive, stage, warn); err != nil {
		return Error("unpack into", destination, err)
	}
	if !merging {
		return Error("make the folder", destination, os.Rename(stage, destination))
	}
	if err := merge(stage, destination, checkReplaceable); err != nil {
		return Error("add to", destination, err)
	}
	return Error("finish adding to", destination, merge(stage, destination, os.Rename))
}

func extract(archive io.Reader, folder string, warn func(string)) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	for entries := tar.NewReader(archive); ; {
		header, err := entries.Next()
		if err == io.EOF { //nolint:errorlint // a cut that wraps it is no end
			_, err = io.Copy(io.Discard, archive) // a cut between two entries looks like the end
			return err
		}
		if err != nil {
			return err
		}
		if !filepath.IsLocal(header.Name) || header.Typeflag == tar.TypeLink && !filepath.IsLocal(header.Linkname) {
			return fault.New(fault.Invalid, "the container sent %.200q, which would leave the destination", header.Name)
		}
		if err := extractEntry(root, header, entries, warn); fault.KindOf(err) != fault.Mistake {
			return err
		} else if err != nil {
			return fmt.Errorf("%.200q: %s", header.Name, withoutPath(err).Error()) // its cause would give the wrong kind
		}
	}
}

// extractEntry replaces nothing, so no entry can be written through an earlier link of its name.
func extractEntry(root *os.Root, header *tar.Header, content io.Reader, warn func(string)) error {
	name, mode := filepath.Clean(header.Name), header.FileInfo().Mode().Perm()
	switch header.Typeflag {
	case tar.TypeDir:
		if name != "." {
			if err := root.Mkdir(name, ownersFolder); err != nil {
				return err
			}
		}
		return root.Chmod(name, mode|ownersFolder)
	case tar.TypeReg:
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Chmod(mode), file.Close())
	case tar.TypeLink:
		return root.Link(filepath.Clean(header.Linkname), name)
	case tar.TypeSymlink:
		//nolint:gosec // it is only looked at
		if filepath.IsAbs(header.Linkname) || !filepath.IsLocal(filepath.Join(filepath.Dir(name), header.Linkname)) {
			warn(fmt.Sprintf("the link %q leads out of the copy, to %q of this machine", name, header.Linkname))
		}
		return root.Symlink(header.Linkname, name)
	}
	warn(leftOut(name))
	return nil
}

func leftOut(name string) string {
	return fmt.Sprintf("%q is left out, as it is no file, folder or link", name)
}

// merge calls act for each entry of a folder and its place in another, and enters the folders that both have.
func merge(from, to string, act func(from, to string) error) error {
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		from, to := filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())
		if isFolder(from) && isFolder(to) {
			err = merge(from, to, act)
		} else {
			err = act(from, to)
		}
		if err != nil {
			break
		}
	}
	return err
}

func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

func checkReplaceable(from, to string) error {
	if _, err := os.Lstat(to); errors.Is(err, fs.ErrNotExist) || !isFolder(from) && !isFolder(to) {
		return nil
	}
	return fault.New(fault.Invalid, "%s is a folder on only one side, so nothing was copied", to).
		WithHint("remove it, or copy to a new folder")
}
