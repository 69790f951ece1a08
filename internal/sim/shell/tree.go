package shell

import (
	"errors"
	"io/fs"
	"path"
	"slices"
)

// An Entry is one file or folder of a tree. The tree itself is the first, and has the Path ".".
type Entry struct {
	Path    string
	Mode    fs.FileMode
	Content []byte
}

func (m *Machine) resolve(at string) string {
	if path.IsAbs(at) {
		return path.Clean(at)
	}
	return path.Join(m.options.Dir, at)
}

// ReadTree returns what is at a path, each folder before its entries. Errors are in the C library's words.
func (m *Machine) ReadTree(at string) ([]Entry, error) {
	file, err := m.root.walk(m.resolve(at))
	if errors.Is(err, errNoSuchFile) && isKernels(m.resolve(at)) {
		m.options.Warn("the simulator does not imitate the kernel's files, such as "+at, false)
	}
	if err != nil {
		return nil, err
	}
	return file.tree("."), nil
}

func (f *File) tree(name string) []Entry {
	f.mu.Lock()
	entries := []Entry{{name, f.mode, slices.Clip(f.content)}} // content is only ever added to, or replaced
	f.mu.Unlock()
	for _, child := range f.names() {
		if file := f.Get(child); file != nil {
			entries = append(entries, file.tree(path.Join(name, child))...)
		}
	}
	return entries
}

// WriteTree puts entries at a path, and makes the folders above it. A folder that exists is added to.
func (m *Machine) WriteTree(at string, entries []Entry) error {
	at = m.resolve(at)
	if err := m.root.makeFolders(path.Dir(at)); err != nil {
		return err
	}
	for _, entry := range entries {
		file := &File{mode: entry.Mode, content: entry.Content}
		if entry.Mode.IsDir() {
			file.entries = map[string]*File{}
		}
		existing, err := m.root.link(path.Join(at, entry.Path), file, false)
		switch {
		case !errors.Is(err, errExists):
		case existing.isFolder():
			continue
		default:
			if _, _, readOnly := existing.stat(); readOnly {
				return errReadOnly
			}
			_, err = m.root.link(path.Join(at, entry.Path), file, true)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// makeFolders is mkdir -p.
func (f *File) makeFolders(at string) error {
	existing, err := f.link(at, NewFolder(), false)
	switch {
	case errors.Is(err, errExists) && existing.isFolder():
		return nil
	case errors.Is(err, errNoSuchFile):
		if err = f.makeFolders(path.Dir(at)); err == nil {
			return f.makeFolders(at)
		}
	}
	return err
}
