package typing

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"runtime"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/spell"
	"github.com/kstar-run/kstar/internal/script/dialect"
)

// A Script is a compiled file with all that it loads.
type Script struct {
	Root *File
	// Files are by their paths.
	Files map[string]*File
	// Findings are in the order in which they were found. None is [Advisory].
	Findings []Finding
}

// A File is one compiled file. An analysis does not change it, so any number can run at once.
type File struct {
	dialect.File
	InLibrary bool
	// Loads are by the text of the load statement. One that would form a cycle is left out.
	Loads map[string]*File

	earlier   starlark.StringDict // at a prompt, the variables that it starts with
	literals  literalChecks       // for the functions of a library
	globals   map[string]*syntax.Ident
	variables map[*syntax.Ident]*variable // by the first mention of each
	probed    map[string]bool             // the attributes that getattr or hasattr names, and whether they may be absent
	hidden    map[int]string              // by line, a module whose name is used there but means a variable
}

// A Finding is a mistake that shows without a run.
type Finding struct {
	*dialect.Error
	Severity Severity
}

// A Severity says how sure the checker is of a finding.
type Severity int

const (
	// Certain is for what refuses the script.
	Certain Severity = iota
	// Likely is for what is written like a mistake, but may be meant.
	Likely
	// Advisory is for what has been worked out from the types of values.
	Advisory
)

func newFinding(at syntax.Position, err error, severity Severity) Finding {
	hint := cmp.Or(fault.HintOf(err), dialect.Hint(err.Error()))
	return Finding{Error: dialect.ErrorAt(at, err.Error(), hint), Severity: severity}
}

// Refuse adds a certain finding. It has a place if err is a [*dialect.Error].
func (s *Script) Refuse(err error) {
	placed, isPlaced := errors.AsType[*dialect.Error](err)
	if !isPlaced {
		placed = &dialect.Error{Err: err}
	}
	s.Findings = append(s.Findings, Finding{Error: placed, Severity: Certain})
}

// HasEnough reports whether the script is refused, for more reasons than anyone would read. Each takes time to explain.
func (s *Script) HasEnough() bool {
	const plenty = 200
	return len(s.Findings) >= plenty && s.Findings[len(s.Findings)-1].Severity == Certain
}

// A compiler goes on after an error, for as long as it can tell what the script means.
type compiler struct {
	*Script
	world   *World
	source  dialect.Source
	loading []string
}

// Compile reads, parses and checks a script and every file that it loads. It runs nothing, and works out no types.
// earlier are the variables that the script has at a prompt.
func (w *World) Compile(source dialect.Source, earlier starlark.StringDict) *Script {
	root := &File{File: dialect.File{Path: source.Path}, earlier: earlier}
	c := &compiler{Script: &Script{Root: root, Files: map[string]*File{}}, world: w, source: source}
	c.compile(root, source.Text)
	return c.Script
}

// compile fills in a file from its text, which it opens if that is nil.
func (c *compiler) compile(f *File, text io.Reader) {
	c.Files[f.Path], f.Loads = f, map[string]*File{}
	raw, err := c.source.Read(f.Path, text)
	if err == nil {
		err = f.Parse(raw)
	}
	if err != nil {
		c.Refuse(err)
		return
	}
	for _, err := range f.Resolve(slices.Concat(f.earlier.Keys(), c.world.members[""])) {
		c.Refuse(err)
	}
	if err := f.findVariables(c.world); err != nil {
		c.Refuse(err)
	}
	c.loading = append(c.loading, f.Path)
	for _, statement := range f.Syntax.Stmts {
		if load, ok := statement.(*syntax.LoadStmt); ok {
			c.link(f, load)
		}
	}
	c.loading = c.loading[:len(c.loading)-1]
	c.check(f)
}

// link compiles the file that a load statement of f names, unless that has been done.
func (c *compiler) link(f *File, load *syntax.LoadStmt) {
	name, isRelative := resolveLoad(f.Path, load.ModuleName(), runtime.GOOS == "windows")
	inLibrary := strings.HasPrefix(load.ModuleName(), "@") || isRelative && f.InLibrary
	if first := slices.Index(c.loading, name); first >= 0 {
		cycle := append(slices.Clone(c.loading[first:]), name)
		c.Refuse(dialect.ErrorAt(load.Load, "the loads form a cycle: "+strings.Join(cycle, " -> "),
			"move what they share to a file of its own"))
		return
	}
	loaded := c.Files[name]
	if loaded == nil {
		loaded = &File{File: dialect.File{Path: name}, InLibrary: inLibrary}
		text, err := c.world.openInLibrary(loaded)
		if err != nil {
			c.Refuse(dialect.ErrorAt(load.Load, err.Error(), ""))
			return
		}
		before := len(c.Findings)
		c.compile(loaded, text)
		for _, finding := range c.Findings[before:] {
			finding.Places = append(finding.Places, load.Load)
		}
	}
	f.Loads[load.ModuleName()] = loaded
	for _, wanted := range load.From {
		if loaded.Syntax != nil && loaded.globals[wanted.Name] == nil && !c.HasEnough() {
			suggestion := spell.Suggest(wanted.Name, slices.Sorted(maps.Keys(loaded.globals)))
			c.Refuse(dialect.ErrorAt(wanted.NamePos, name+" does not define "+wanted.Name+suggestion, ""))
		}
	}
}

// A library is a module whose files scripts load, as "@name/file.star".
type library struct {
	name     string // with the @
	files    fs.FS
	literals literalChecks
}

// openInLibrary returns the text of a library's file, and gives it that library's checks. For any other it returns nil.
func (w *World) openInLibrary(f *File) (io.Reader, error) {
	if !f.InLibrary {
		return nil, nil
	}
	libraryName, name, _ := strings.Cut(f.Path, "/")
	if !strings.HasPrefix(libraryName, "@") {
		return nil, fmt.Errorf("%s is outside its library: a library loads only its own files, and other libraries", f.Path)
	}
	var known []string
	for _, library := range w.libraries {
		if library.name == libraryName {
			if opened, err := library.files.Open(name); err == nil {
				defer opened.Close()
				f.literals = library.literals
				text, err := dialect.Source{}.Read(f.Path, opened)
				return strings.NewReader(text), err
			}
		}
		names, _ := fs.Glob(library.files, "*.star") // the pattern is good
		for _, name := range names {
			known = append(known, library.name+"/"+name)
		}
	}
	return nil, fmt.Errorf("there is no %s: the libraries have %s", f.Path, cmp.Or(strings.Join(known, ", "), "no files"))
}
