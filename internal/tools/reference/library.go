package reference

import (
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/spell"
	"github.com/kstar-run/kstar/internal/script/dialect"
	"github.com/kstar-run/kstar/internal/script/typing"
	"github.com/kstar-run/kstar/runtime"
)

// A libraryFile is what the manual has of one of a library's files.
type libraryFile struct {
	path    string // within the library
	doc     string
	entries []Entry // its public functions
	hasMain bool
	err     error // why it cannot be read
}

// filesOf returns those of a library at any depth, less tests and names that begin with a dot.
func filesOf(library runtime.Module) (files []libraryFile) {
	if library.Files == nil {
		return nil
	}
	// The function notes each error, and so returns none.
	_ = fs.WalkDir(library.Files, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			files = append(files, libraryFile{path: path, err: err})
		case path != "." && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir() && strings.HasSuffix(path, ".star") && !strings.HasSuffix(path, "_test.star"):
			files = append(files, readFile(library.Files, path))
		}
		return nil
	})
	return files
}

func readFile(library fs.FS, path string) libraryFile {
	source := dialect.File{Path: path}
	raw, err := dialect.Source{Open: library.Open}.Read(path, nil)
	if err == nil {
		err = source.Parse(raw)
	}
	if err != nil {
		return libraryFile{path: path, err: err}
	}
	file := libraryFile{path: path, doc: dialect.Docstring(source.Syntax.Stmts)}
	for _, statement := range source.Syntax.Stmts {
		if def, isDef := statement.(*syntax.DefStmt); isDef && !strings.HasPrefix(def.Name.Name, "_") {
			file.hasMain = file.hasMain || def.Name.Name == "main"
			file.entries = append(file.entries, Entry{
				Name: strings.TrimSuffix(path, "star") + def.Name.Name, Params: paramsOf(def, &source),
				Doc: dialect.Docstring(def.Body),
			})
		}
	}
	return file
}

// lineUpToComment matches the code of a line, in whose strings a # begins no comment.
var lineUpToComment = regexp.MustCompile(`^(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^#])*`)

// paramsOf returns a function's parameters on one line, with their defaults as they are written.
func paramsOf(def *syntax.DefStmt, file *dialect.File) string {
	var lines []string
	for number := def.Lparen.Line; number <= def.Rparen.Line; number++ {
		line := []rune(file.Line(int(number)))
		if number == def.Rparen.Line {
			line = line[:def.Rparen.Col-1]
		}
		if number == def.Lparen.Line {
			line = line[def.Lparen.Col:]
		}
		lines = append(lines, strings.TrimSpace(lineUpToComment.FindString(string(line))))
	}
	var params []string
	for _, param := range typing.ParseParams(strings.Join(lines, " ")) {
		params = append(params, param.String())
	}
	return strings.Join(params, ", ")
}

// libraryText is [Text] for a name as a load statement has it: @ops, @ops/db.star, or for a function @ops/db.promote.
func libraryText(modules []runtime.Module, name string) (string, error) {
	libraryName, part, _ := strings.Cut(name[1:], "/")
	at := slices.IndexFunc(modules, func(m runtime.Module) bool { return m.Files != nil && m.Name == libraryName })
	if at < 0 {
		return "", fault.New(fault.Mistake, "there is no library @%s%s", libraryName,
			spell.Suggest("@"+libraryName, Names(modules))).WithHint("name its folder with --lib %s=FOLDER", libraryName)
	}
	library := modules[at]
	var texts []string
	if part == "" && library.Doc != "" {
		texts = append(texts, plain(library.Doc))
	}
	for _, file := range filesOf(library) {
		if part == "" || file.path == part || file.path == part+".star" {
			texts = append(texts, file.overview(library.Name))
		}
		if i := slices.IndexFunc(file.entries, func(e Entry) bool { return e.Name == part }); i >= 0 {
			return file.entries[i].text(library), nil
		}
	}
	if len(texts) == 0 && part == "" {
		return "", fault.New(fault.Mistake, "the library %s has no .star files", name)
	}
	if len(texts) == 0 {
		return "", fault.New(fault.Mistake, "there is no manual for %q%s", name, spell.Suggest(name, Names(modules))).
			WithHint("that of @%s lists its files and functions", libraryName)
	}
	return strings.Join(texts, "\n"), nil
}

func (f libraryFile) overview(library string) string {
	name := "@" + library + "/" + f.path
	text := name + "\n"
	switch {
	case f.err != nil:
		text += indented("    ", "It cannot be read: "+f.err.Error()) + "\n"
	case f.doc != "":
		text += indented("    ", f.doc) + "\n"
	}
	if f.hasMain {
		text += fmt.Sprintf("    It is a script: see kstar run %s --help\n", name)
	}
	return strings.Join(append([]string{text}, summaries(f.entries)...), "\n")
}
