package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
)

// maxSource is the size of the largest file of a script.
const maxSource = 1 << 20

// A Source is a script, and the way to the files that it loads.
type Source struct {
	// Path names the script in messages. The paths in its load statements are relative to it.
	Path string
	// Text is the script. If it is nil, the script is opened by its Path. A [strings.Reader] or a [bytes.Reader] is not
	// used up, so such a Source serves any number of times, also at once.
	Text io.Reader
	// Open opens a path, which has forward slashes; the Open method of an [fs.FS] will do.
	// If it is nil, the script can load nothing.
	Open func(path string) (fs.File, error)
}

// File returns the script in a local file. It can load any other local file.
func File(path string) Source {
	//nolint:gosec // the caller's choice
	return Source{Path: path, Open: func(path string) (fs.File, error) { return os.Open(path) }}
}

// Text returns a script that can load nothing. name stands for it in messages.
func Text(name, text string) Source { return Source{Path: name, Text: strings.NewReader(text)} }

// A memoryReader can be read without moving it.
type memoryReader interface {
	io.ReaderAt
	Size() int64
	Len() int
}

// read returns the bytes of a file, which text holds unless it is nil.
func (s Source) read(path string, text io.Reader) (string, error) {
	if text == nil {
		if s.Open == nil {
			return "", fault.New(fault.Denied, "cannot load %s: this script has been given no files", path)
		}
		file, err := s.Open(path)
		if err != nil {
			return "", unreadable(path, err)
		}
		defer file.Close()
		text = file
	}
	if held, inMemory := text.(memoryReader); inMemory {
		text = io.NewSectionReader(held, held.Size()-int64(held.Len()), int64(held.Len()))
	}
	raw, err := io.ReadAll(io.LimitReader(text, maxSource+1))
	if err != nil {
		return "", unreadable(path, err)
	}
	if len(raw) > maxSource {
		return "", fault.New(fault.Limit, "%s is larger than 1 MiB", path).WithHint("split it, and load the parts")
	}
	return string(raw), nil
}

// libraryFile returns the file of a module that "@std/node.star" names.
func (rt *Runtime) libraryFile(name string) (io.Reader, error) {
	library, file, _ := strings.Cut(name, "/")
	if !strings.HasPrefix(library, "@") {
		return nil, fmt.Errorf("%s is outside its library: a library loads only its own files, and other libraries", name)
	}
	var known []string
	for _, module := range rt.modules {
		if module.Files == nil {
			continue
		}
		if "@"+module.Name == library {
			if opened, err := module.Files.Open(file); err == nil {
				defer opened.Close()
				text, err := Source{}.read(name, opened)
				return strings.NewReader(text), err
			}
		}
		files, _ := fs.Glob(module.Files, "*.star") // the pattern is good
		for _, file := range files {
			known = append(known, "@"+module.Name+"/"+file)
		}
	}
	return nil, fmt.Errorf("there is no %s: the libraries have %s", name, cmp.Or(strings.Join(known, ", "), "no files"))
}

func unreadable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read %s: %w", path, err)
}

// decode sets the module's text from the bytes of its file. Left to itself, the parser would take a
// NUL for the end of the file, and change what is not UTF-8 without a word.
func (m *module) decode(raw string) error {
	text, err := data.DecodeText(raw)
	if err != nil {
		return &Error{err: unreadable(m.path, err)}
	}
	m.text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	m.lines = strings.Split(m.text, "\n")
	refuse := func(offset int, message string) error {
		line, column := data.Position(m.text, offset)
		return &Error{
			err:    errors.New(message),
			hint:   "save the file as UTF-8",
			frames: []frame{{file: m.path, line: line, column: column}},
		}
	}
	if offset := strings.IndexByte(m.text, 0); offset >= 0 {
		return refuse(offset, "the file has a NUL byte, as UTF-16 without a byte order mark does")
	}
	if offset := data.InvalidUTF8(m.text); offset >= 0 {
		return refuse(offset, fmt.Sprintf("the byte %#x is not UTF-8", m.text[offset]))
	}
	return nil
}

// checkIndentation refuses a file in which the given lines are indented with both tabs and spaces,
// since its nesting would depend on the width of a tab.
func (m *module) checkIndentation(lines []int) error {
	var first byte
	for _, number := range lines {
		line := m.lines[number-1]
		for column, char := range []byte(line[:len(line)-len(strings.TrimLeft(line, " \t"))]) {
			if first == 0 {
				first = char
			}
			if char != first {
				at := syntax.MakePosition(&m.path, int32(number), int32(column+1)) //nolint:gosec // within 1 MiB
				return m.errorAt(at, "the indentation mixes tabs and spaces", "indent the whole file with spaces")
			}
		}
	}
	return nil
}
