package shell

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
)

const (
	maxFileSize = 256 << 20
	deviceMode  = fs.ModeDevice | fs.ModeCharDevice | 0o666
)

//nolint:staticcheck // the C library's words
var (
	errNoSuchFile = errors.New("No such file or directory")
	errNotFolder  = errors.New("Not a directory")
	errIsFolder   = errors.New("Is a directory")
	errExists     = errors.New("File exists")
	errPermission = errors.New("permission denied")
	errReadOnly   = errors.New("Read-only file system")
	errNoSpace    = errors.New("No space left on device")
)

// A File is a file or a folder in memory. Containers share one by mounting it.
// There are no links and no owners, and of a mode only the execute bits have an effect.
type File struct {
	entries map[string]*File // nil unless it is a folder
	device  func() *descriptor
	program program

	mu       sync.Mutex // guards the following, and what entries holds
	mode     fs.FileMode
	content  []byte
	readOnly bool
}

// NewFolder returns an empty folder.
func NewFolder() *File { return &File{mode: fs.ModeDir | 0o755, entries: map[string]*File{}} }

// NewFile returns a regular file.
func NewFile(content string) *File { return &File{mode: 0o644, content: []byte(content)} }

// NewExecutable returns a script that can be run.
func NewExecutable(content string) *File { return &File{mode: 0o755, content: []byte(content)} }

// Put places a file below a folder, whatever is in its way, and makes the folders between them.
func (f *File) Put(at string, file *File) {
	f.mu.Lock()
	first, rest, deeper := strings.Cut(strings.Trim(path.Clean("/"+at), "/"), "/")
	next := f.entries[first]
	switch {
	case first == "":
	case !deeper:
		f.entries[first] = file
	case next == nil || !next.isFolder():
		next = NewFolder()
		next.readOnly, f.entries[first] = f.readOnly, next
	}
	f.mu.Unlock()
	if deeper {
		next.Put(rest, file)
	}
}

// Get returns what is at a path below a folder, or nil.
func (f *File) Get(at string) *File {
	file, _ := f.walk(at)
	return file
}

// Protect makes a file, or a folder and all below it, read-only.
func (f *File) Protect() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.readOnly = f.device == nil
	for _, entry := range f.entries {
		entry.Protect()
	}
}

func (f *File) isFolder() bool { return f.entries != nil }

func (f *File) stat() (mode fs.FileMode, size int, readOnly bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.mode, len(f.content), f.readOnly
}

func (f *File) executable() bool {
	mode, _, _ := f.stat()
	return mode.IsRegular() && mode&0o111 != 0
}

func (f *File) names() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Sorted(maps.Keys(f.entries))
}

func (f *File) walk(at string) (*File, error) {
	for name := range strings.FieldsFuncSeq(path.Clean("/"+at), func(r rune) bool { return r == '/' }) {
		if !f.isFolder() {
			return nil, errNotFolder
		}
		f.mu.Lock()
		next := f.entries[name]
		f.mu.Unlock()
		f = next
		if f == nil {
			return nil, errNoSuchFile
		}
	}
	return f, nil
}

// link puts a file into a folder that exists, or with nil removes one. Unless it is to replace
// what is there, it returns that, with errExists.
func (f *File) link(at string, file *File, replace bool) (*File, error) {
	folder, err := f.walk(path.Dir(at))
	if err != nil {
		return nil, err
	}
	if !folder.isFolder() {
		return nil, errNotFolder
	}
	folder.mu.Lock()
	defer folder.mu.Unlock()
	switch name := path.Base(at); {
	case at == "/":
		return folder, errExists
	case folder.entries[name] != nil && !replace:
		return folder.entries[name], errExists
	case folder.readOnly:
		return nil, errReadOnly
	case file == nil:
		delete(folder.entries, name)
	default:
		folder.entries[name] = file
	}
	return file, nil
}

// edit changes a file, unless it is read-only.
func (f *File) edit(change func() error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.readOnly {
		return errReadOnly
	}
	return change()
}

type openMode int

const (
	forReading openMode = iota
	forWriting
	forAppending
)

// open opens a path. Writes always go to the end of a file.
func (p *process) open(name string, mode openMode) (*descriptor, error) {
	at := p.absolute(name)
	if fd := slices.Index([]string{"/dev/stdin", "/dev/stdout", "/dev/stderr"}, at); fd >= 0 && p.fds[fd] != nil {
		return p.fds[fd].share(), nil
	}
	file, err := p.machine.root.walk(at)
	if errors.Is(err, errNoSuchFile) && mode != forReading {
		file, err = p.machine.root.link(at, NewFile(""), false)
		if errors.Is(err, errExists) {
			err = nil
		}
	}
	switch {
	case name == "":
		return nil, errNoSuchFile
	case errors.Is(err, errNoSuchFile) && isKernels(at):
		return nil, notImitated("the kernel's files")
	case err != nil:
		return nil, err
	case file.device != nil:
		return file.device(), nil
	case file.isFolder():
		return nil, errIsFolder
	case mode == forReading:
		return file.reader(), nil
	}
	return &descriptor{write: file.append}, file.edit(func() error {
		if mode == forWriting {
			file.content = nil
		}
		return nil
	})
}

func isKernels(at string) bool {
	top, _, _ := strings.Cut(at[1:], "/")
	return slices.Contains([]string{"proc", "sys", "dev"}, top) && !strings.HasPrefix(at, "/proc/1/root/")
}

func (f *File) reader() *descriptor {
	offset := 0
	return &descriptor{read: func(_ context.Context, b []byte) (int, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if offset >= len(f.content) {
			return 0, io.EOF
		}
		n := copy(b, f.content[offset:])
		offset += n
		return n, nil
	}}
}

func (f *File) append(_ context.Context, b []byte) (n int, err error) {
	err = f.edit(func() error {
		if len(f.content)+len(b) > maxFileSize {
			return errNoSpace
		}
		f.content, n = append(f.content, b...), len(b)
		return nil
	})
	return n, err
}
