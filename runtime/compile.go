package runtime

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kstar-run/kstar/internal/script/dialect"
	"github.com/kstar-run/kstar/internal/script/typing"
)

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
	return Source{Path: path, Open: func(path string) (fs.File, error) { return os.Open(filepath.FromSlash(path)) }}
}

// Text returns a script that can load nothing. name stands for it in messages.
func Text(name, text string) Source { return Source{Path: name, Text: strings.NewReader(text)} }

// A Program is a compiled script with all that it loads. It never changes, and any [Runtime] with
// the same names can run it.
type Program struct {
	compiledBy *Runtime
	root       *typing.File
	modules    map[string]*typing.File
	doc        string
	functions  []string
	declared   map[string]Function
	entry      string           // "main" if a run is to call that, or else empty
	statements map[string][]int // by file, the lines at which the code calls [Options.OnStatement]
}

// Compile reads, parses and checks a script and every file that it loads. It runs nothing.
// Its error is the first certain one of those that [Runtime.Check] finds, as an [*Error].
func (rt *Runtime) Compile(source Source) (*Program, error) {
	script := rt.compile(source)
	if err := refusalOf(script); err != nil {
		return nil, err
	}
	program := &Program{
		compiledBy: rt, root: script.Root, modules: script.Files, doc: dialect.Docstring(script.Root.Syntax.Stmts),
		declared: map[string]Function{}, statements: map[string][]int{},
	}
	program.findFunctions(script.Root.Syntax)
	for _, m := range script.Files {
		if rt.options.OnStatement != nil && !m.InLibrary {
			if err := program.hookStatements(m); err != nil {
				return nil, &Error{err: err}
			}
		}
	}
	return program, nil
}

func (rt *Runtime) compile(source Source) *typing.Script {
	if rt.err != nil {
		script := &typing.Script{}
		script.Refuse(rt.err)
		return script
	}
	source.Path = filepath.ToSlash(filepath.Clean(source.Path))
	script := rt.world().Compile(dialect.Source(source), nil)
	// A failed download leaves an empty file, whose run must not count as a success.
	if script.Root.Syntax != nil && strings.TrimSpace(script.Root.Text) == "" {
		script.Refuse(fmt.Errorf("%s is empty", source.Path))
	}
	return script
}

// refusalOf returns the first certain finding as an [*Error], or nil.
func refusalOf(script *typing.Script) error {
	for _, finding := range script.Findings {
		if finding.Severity == typing.Certain {
			refusal := &Error{err: finding.Err, hint: finding.Hint}
			for _, at := range finding.Places {
				refusal.frames = append(refusal.frames, frameAt(script.Files[at.Filename()], at))
			}
			return refusal
		}
	}
	return nil
}
