package main

import (
	"flag"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/spf13/pflag"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/tools/reference"
)

var update = flag.Bool("update", false, "write the records in api anew")

func TestTheRecordedInterfacesAreCurrent(t *testing.T) {
	for name, lines := range map[string][]string{"go.txt": goInterface(t), "builtins.txt": scriptInterface(), "flags.txt": commandInterface()} {
		slices.Sort(lines)
		path, current := filepath.Join("../../api", name), []byte(strings.Join(lines, "\n")+"\n")
		if *update {
			testkit.Must(t, os.WriteFile(path, current, 0o644))
		}
		recorded, err := os.ReadFile(path)
		testkit.Must(t, err)
		if changes := diff.Diff(path, recorded, "the code", current); changes != nil {
			t.Errorf("%s\nWhat has been released must keep working. If this only adds to it, run make docs.", changes)
		}
	}
}

func scriptInterface() (lines []string) {
	for _, module := range documented() {
		for _, entry := range reference.Entries(module) {
			lines = append(lines, entry.Name+"("+entry.Params+")")
		}
		for name := range module.Values {
			lines = append(lines, strings.TrimPrefix(module.Name+"."+name, "."))
		}
	}
	return lines
}

func commandInterface() []string {
	lines := commandNames()
	tests, _ := parseTestSettings(nil)
	for command, flags := range map[string]*pflag.FlagSet{
		"run": newSettings().runFlagsAfter(nil), "repl": newSettings().promptFlags(), "check": newCheckSettings().flags, "test": tests.flags,
	} {
		flags.VisitAll(func(flag *pflag.Flag) {
			lines = append(lines, strings.TrimSpace(fmt.Sprint(command, " --", flag.Name, strings.TrimSuffix(" -"+flag.Shorthand, " -"), " ", flag.Value.Type())))
		})
	}
	return lines
}

// goInterface has a line for each exported function, type, field and constant of every package that can be imported.
func goInterface(t *testing.T) (lines []string) {
	paths, _ := filepath.Glob("../../*/*.go")
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		testkit.Must(t, err)
		ast.FileExports(file)
		for _, declaration := range file.Decls {
			for _, line := range featuresOf(declaration) {
				lines = append(lines, file.Name.Name+": "+line)
			}
		}
	}
	return lines
}

func featuresOf(declaration ast.Decl) (lines []string) {
	if function, ok := declaration.(*ast.FuncDecl); ok {
		if function.Body = nil; function.Recv != nil {
			if function.Recv.List[0].Names = nil; !ast.IsExported(strings.TrimPrefix(source(function.Recv.List[0].Type), "*")) {
				return nil
			}
		}
		return []string{source(function)}
	}
	group := declaration.(*ast.GenDecl)
	for _, spec := range group.Specs {
		if named, ok := spec.(*ast.TypeSpec); ok {
			if structure, ok := named.Type.(*ast.StructType); ok {
				for _, field := range structure.Fields.List {
					for _, name := range field.Names {
						lines = append(lines, "type "+named.Name.Name+" struct, "+name.Name+" "+source(field.Type))
					}
					if field.Names == nil {
						lines = append(lines, "type "+named.Name.Name+" struct, embedded "+source(field.Type))
					}
				}
				named.Type = ast.NewIdent("struct")
			}
		}
		lines = append(lines, group.Tok.String()+" "+source(spec))
	}
	return lines
}

func source(node ast.Node) string {
	var text strings.Builder
	format.Node(&text, token.NewFileSet(), node)
	return strings.Join(strings.Fields(text.String()), " ")
}
