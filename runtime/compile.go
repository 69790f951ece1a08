package runtime

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/fault/spell"
)

// maxNesting bounds the depth of a syntax tree, over which the resolver and compiler recurse.
const maxNesting = 10_000

// maxUndefined is how many undefined names of a file are reported. The suggestion for each
// takes a look at all other names, so the time for all of them would grow with the square of the file.
const maxUndefined = 100

func dialect() *syntax.FileOptions {
	return &syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true, Recursion: true}
}

// A Program is a compiled script with all that it loads. It never changes, and any [Runtime] with
// the same names can run it.
type Program struct {
	compiledBy *Runtime
	root       *module
	modules    map[string]*module
	doc        string
	functions  []string
	declared   map[string]Function
	entry      string // "main" if a run is to call that, or else empty
}

// A module is one compiled file.
type module struct {
	path      string
	inLibrary bool
	text      string
	lines     []string
	syntax    *syntax.File // resolved; nil if it does not parse
	code      *starlark.Program
	earlier   starlark.StringDict // at a prompt, the variables that it starts with
	globals   map[string]*callee  // nil for what may be no function
	loads     map[string]*module  // by the text of the load statement
	hidden    map[int]string      // by line, a module whose name is used there but means a variable
	// statements are the lines at which one begins, if the code calls the hook there.
	statements map[int]bool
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

// Compile reads, parses and checks a script and every file that it loads. It runs nothing.
// Its error is the first certain one of those that [Runtime.Check] finds, as an [*Error].
func (rt *Runtime) Compile(source Source) (*Program, error) {
	c := rt.newCompiler(source)
	root, file := c.compileRoot()
	if err := c.failure(); err != nil {
		return nil, err
	}
	program := &Program{
		compiledBy: rt, root: root, modules: c.modules, doc: docstring(file.Stmts), declared: map[string]Function{},
	}
	program.findFunctions(file)
	for _, m := range c.modules {
		if rt.options.OnStatement != nil && !m.inLibrary {
			if err := m.hookStatements(rt.predeclared); err != nil {
				return nil, &Error{err: err}
			}
		}
	}
	return program, nil
}

// A compiler goes on after an error, for as long as it can tell what the script means.
type compiler struct {
	runtime  *Runtime
	source   Source
	modules  map[string]*module
	loading  []string
	findings []finding
}

func (rt *Runtime) newCompiler(source Source) *compiler {
	return &compiler{runtime: rt, source: source, modules: map[string]*module{}}
}

func (c *compiler) fail(err error) {
	failure, placed := errors.AsType[*Error](err)
	if !placed {
		failure = &Error{err: err}
	}
	c.findings = append(c.findings, finding{failure, true})
}

// hasEnough reports whether the script is refused, for more reasons than anyone would read. Each takes time to explain.
func (c *compiler) hasEnough() bool {
	const plenty = 200
	return len(c.findings) >= plenty && c.findings[len(c.findings)-1].certain
}

func (c *compiler) failure() error {
	if i := slices.IndexFunc(c.findings, func(f finding) bool { return f.certain }); i >= 0 {
		return c.findings[i].Error
	}
	return nil
}

func (c *compiler) compileRoot() (*module, *syntax.File) {
	if c.runtime.err != nil {
		c.fail(c.runtime.err)
		return nil, nil
	}
	root := &module{path: path.Clean(filepath.ToSlash(c.source.Path))}
	file := c.compile(root, c.source.Text)
	if file != nil && strings.TrimSpace(root.text) == "" { // as after a failed download, which must not count as success
		c.fail(fmt.Errorf("%s is empty", root.path))
	}
	return root, file
}

// compile fills in a module from its file, which text holds unless it is nil. It returns nil if that does not parse.
func (c *compiler) compile(m *module, text io.Reader) (file *syntax.File) {
	c.modules[m.path], m.loads = m, map[string]*module{}
	raw, err := c.source.read(m.path, text)
	if err == nil {
		err = m.decode(raw)
	}
	if err == nil {
		file, err = m.parse()
	}
	if err != nil {
		c.fail(err)
		return nil
	}
	undefined := 0
	m.code, err = starlark.FileProgram(file, func(name string) bool {
		if predeclared := c.runtime.predeclared.Has(name) || m.earlier.Has(name); predeclared || starlark.Universe.Has(name) {
			return predeclared
		}
		undefined++
		return undefined > maxUndefined
	})
	if problems, ok := errors.AsType[resolve.ErrorList](err); ok {
		for _, problem := range problems {
			c.fail(m.resolveError(problem, c.runtime.predeclared))
		}
	} else if err != nil {
		c.fail(err)
	}
	if undefined > maxUndefined {
		c.fail(fmt.Errorf("%s has more undefined names than the %d that are listed", m.path, maxUndefined))
	}
	if err := m.checkHiddenModules(file, c.runtime.predeclared); err != nil {
		c.fail(err)
	}
	m.syntax = file
	c.linkAll(m, file)
	c.check(m, file)
	return file
}

func (c *compiler) linkAll(m *module, file *syntax.File) {
	c.loading = append(c.loading, m.path)
	defer func() { c.loading = c.loading[:len(c.loading)-1] }()
	for _, statement := range file.Stmts {
		if load, ok := statement.(*syntax.LoadStmt); ok {
			c.link(m, load)
		}
	}
}

// link compiles the file that a load statement of m names, unless that has been done.
func (c *compiler) link(m *module, load *syntax.LoadStmt) {
	name, inLibrary := path.Clean(load.ModuleName()), strings.HasPrefix(load.ModuleName(), "@")
	if !filepath.IsAbs(name) && !inLibrary {
		name, inLibrary = path.Join(path.Dir(m.path), name), m.inLibrary
	}
	if first := slices.Index(c.loading, name); first >= 0 {
		cycle := append(slices.Clone(c.loading[first:]), name)
		c.fail(m.errorAt(load.Load, "the loads form a cycle: "+strings.Join(cycle, " -> "),
			"move what they share to a file of its own"))
		return
	}
	loaded := c.modules[name]
	if loaded == nil {
		var text io.Reader
		var err error
		if inLibrary {
			if text, err = c.runtime.libraryFile(name); err != nil {
				c.fail(m.errorAt(load.Load, err.Error(), ""))
				return
			}
		}
		loaded = &module{path: name, inLibrary: inLibrary}
		earlier := len(c.findings)
		c.compile(loaded, text)
		for _, f := range c.findings[earlier:] {
			f.frames = append(f.frames, m.frame(load.Load))
		}
	}
	m.loads[load.ModuleName()] = loaded
	for _, wanted := range load.From {
		if _, defined := loaded.globals[wanted.Name]; !defined && loaded.globals != nil && !c.hasEnough() {
			suggestion := spell.Suggest(wanted.Name, slices.Sorted(maps.Keys(loaded.globals)))
			c.fail(m.errorAt(wanted.NamePos, fmt.Sprintf("%s does not define %s%s", name, wanted.Name, suggestion), ""))
		}
	}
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
		tooDeep = tooDeep || depth == maxNesting
		if tooDeep {
			return false
		}
		if statement, ok := node.(syntax.Stmt); ok {
			innermost = statement
			statementLines = append(statementLines, int(startOf(statement).Line))
		}
		if branch, ok := node.(*syntax.IfStmt); ok && branch.ElsePos.IsValid() {
			statementLines = append(statementLines, int(branch.ElsePos.Line))
		}
		depth++
		return true
	})
	if tooDeep {
		return nil, m.errorAt(startOf(innermost),
			fmt.Sprintf("this statement nests more than %d deep", maxNesting), "split it")
	}
	slices.Sort(statementLines)
	return file, m.checkIndentation(slices.Compact(statementLines))
}

// startOf is [syntax.Start], which for an if walks down all of its elif branches to find an end that is not needed.
func startOf(node syntax.Node) syntax.Position {
	if branch, ok := node.(*syntax.IfStmt); ok {
		return branch.If
	}
	return syntax.Start(node)
}
