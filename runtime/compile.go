package runtime

import (
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/spell"
)

// maxNesting bounds the depth of a syntax tree, over which the resolver and compiler recurse.
const maxNesting = 10_000

func dialect() *syntax.FileOptions {
	return &syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true, Recursion: true}
}

// A Program is a compiled script with all that it loads. It never changes.
type Program struct {
	root       *module
	modules    map[string]*module
	doc        string
	functions  []string
	signatures map[string][]Param // by function
	entry      string             // "main" if a run is to call that, or else empty
}

// A module is one compiled file.
type module struct {
	path      string
	inLibrary bool
	text      string
	lines     []string
	code      *starlark.Program // nil while its loads are being compiled
	globals   []string
	loads     map[string]*module // by the text of the load statement
	hidden    map[int]string     // by line, a module whose name is used there but means a variable
}

func (m *module) frame(at syntax.Position) frame {
	f := frame{file: m.path, line: int(at.Line), column: int(at.Col)}
	if f.line >= 1 && f.line <= len(m.lines) {
		f.text = m.lines[f.line-1]
	}
	return f
}

func (m *module) errorAt(at syntax.Position, message, hint string) *Error {
	return &Error{err: errors.New(message), hint: hint, frames: []frame{m.frame(at)}}
}

// Compile reads, parses and resolves a script and every file that it loads. It runs nothing.
// An error in them is an [*Error].
func (rt *Runtime) Compile(source Source) (*Program, error) {
	if rt.err != nil {
		return nil, rt.err
	}
	c := &compiler{runtime: rt, source: source, modules: map[string]*module{}}
	root, file, err := c.compile(path.Clean(filepath.ToSlash(source.Path)), source.Text, false)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(root.text) == "" { // as after a failed download, which must not count as success
		return nil, &Error{err: fmt.Errorf("%s is empty", root.path)}
	}
	program := &Program{root: root, modules: c.modules, doc: docstring(file.Stmts), signatures: map[string][]Param{}}
	program.findFunctions(file)
	return program, nil
}

type compiler struct {
	runtime *Runtime
	source  Source
	modules map[string]*module
	loading []string
}

func (c *compiler) compile(name string, text io.Reader, inLibrary bool) (*module, *syntax.File, error) {
	raw, err := c.source.read(name, text)
	if err != nil {
		return nil, nil, &Error{err: err}
	}
	m := &module{path: name, inLibrary: inLibrary, loads: map[string]*module{}}
	c.modules[name] = m
	if err := m.decode(raw); err != nil {
		return nil, nil, err
	}
	file, err := m.parse()
	if err != nil {
		return nil, nil, err
	}
	code, err := starlark.FileProgram(file, c.runtime.predeclared.Has)
	if problems, ok := errors.AsType[resolve.ErrorList](err); ok {
		return nil, nil, m.resolveError(problems[0], c.runtime.predeclared)
	} else if err != nil {
		return nil, nil, &Error{err: err}
	}
	if err := m.checkHiddenModules(file, c.runtime.predeclared); err != nil {
		return nil, nil, err
	}
	if resolved, ok := file.Module.(*resolve.Module); ok {
		for _, binding := range resolved.Globals {
			m.globals = append(m.globals, binding.First.Name)
		}
	}

	c.loading = append(c.loading, name)
	defer func() { c.loading = c.loading[:len(c.loading)-1] }()
	for _, statement := range file.Stmts {
		if load, ok := statement.(*syntax.LoadStmt); ok {
			if err := c.link(m, load); err != nil {
				return nil, nil, err
			}
		}
	}
	m.code = code
	return m, file, nil
}

// link compiles the file that a load statement of m names, unless that has been done.
func (c *compiler) link(m *module, load *syntax.LoadStmt) error {
	name := path.Clean(load.ModuleName())
	library, inLibrary := strings.CutPrefix(load.ModuleName(), "@")
	if !filepath.IsAbs(name) && !inLibrary {
		name, inLibrary = path.Join(path.Dir(m.path), name), m.inLibrary
		library = strings.TrimPrefix(name, "@")
	}
	loaded, seen := c.modules[name]
	if seen && loaded.code == nil {
		cycle := append(slices.Clone(c.loading[slices.Index(c.loading, name):]), name)
		return m.errorAt(load.Load, "the loads form a cycle: "+strings.Join(cycle, " -> "), "move what they share to a file of its own")
	}
	if !seen {
		var text io.Reader
		var err error
		if inLibrary {
			if text, err = c.runtime.libraryFile(library); err != nil {
				return m.errorAt(load.Load, err.Error(), "")
			}
		}
		if loaded, _, err = c.compile(name, text, inLibrary); err != nil {
			if failure, ok := errors.AsType[*Error](err); ok {
				failure.frames = append(failure.frames, m.frame(load.Load))
			}
			return err
		}
	}
	for _, wanted := range load.From {
		if !slices.Contains(loaded.globals, wanted.Name) {
			message := fmt.Sprintf("%s does not define %s%s", name, wanted.Name, spell.Suggest(wanted.Name, loaded.globals))
			return m.errorAt(wanted.NamePos, message, "")
		}
	}
	m.loads[load.ModuleName()] = loaded
	return nil
}

func (m *module) parse() (*syntax.File, error) {
	file, err := dialect().Parse(m.path, m.text, 0)
	if problem, ok := errors.AsType[syntax.Error](err); ok {
		return nil, m.syntaxError(problem)
	} else if err != nil {
		return nil, &Error{err: err}
	}

	var statementLines []int
	var innermost syntax.Node // the statement being walked
	depth, tooDeep := 0, false
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil {
			depth--
			return false
		}
		if tooDeep = tooDeep || depth == maxNesting; tooDeep {
			return false
		}
		if statement, ok := node.(syntax.Stmt); ok {
			innermost = statement
			statementLines = append(statementLines, int(syntax.Start(statement).Line))
		}
		if branch, ok := node.(*syntax.IfStmt); ok && branch.ElsePos.IsValid() {
			statementLines = append(statementLines, int(branch.ElsePos.Line))
		}
		depth++
		return true
	})
	if tooDeep {
		return nil, m.errorAt(syntax.Start(innermost), fmt.Sprintf("this statement nests more than %d deep", maxNesting), "split it")
	}
	slices.Sort(statementLines)
	return file, m.checkIndentation(slices.Compact(statementLines))
}
