package runtime

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/kstar-run/kstar/internal/script/dialect"
	"github.com/kstar-run/kstar/internal/script/typing"
)

// A Program is a compiled script with all that it loads. It never changes, and any [Runtime] with
// the same names can run it.
type Program struct {
	compiledBy *Runtime
	root       *module
	modules    map[string]*module
	doc        string
	functions  []string
	declared   map[string]Function
	entry      string           // "main" if a run is to call that, or else empty
	statements map[string][]int // by file, the lines at which the code calls [Options.OnStatement]
}

// A module is one compiled file.
type module = typing.File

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
	source.Path = path.Clean(filepath.ToSlash(source.Path))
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
