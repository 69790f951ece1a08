package main

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/spf13/pflag"
	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/script/typing"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/tools/reference"
)

var update = flag.Bool("update", false, "write the records in api anew")

func TestTheRecordedInterfacesAreCurrent(t *testing.T) {
	t.Parallel()
	for name, lines := range map[string][]string{
		"go.txt": goInterface(t), "builtins.txt": scriptInterface(), "flags.txt": commandInterface(),
	} {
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

// Each folder in api holds the record of a release. make lint compares its Go packages, with apidiff.
func TestWhatWasReleasedIsStillAccepted(t *testing.T) {
	releases, _ := filepath.Glob("../../api/*/builtins.txt")
	if len(releases) == 0 {
		t.Fatal("no release is recorded")
	}
	// Starlark's own functions are in a record only while kstar wraps them, and scripts have them either way.
	names := append(scriptInterface(), starlark.Universe.Keys()...)
	for _, path := range releases {
		for name, current := range map[string][]string{"builtins.txt": names, "flags.txt": commandInterface()} {
			recorded, err := os.ReadFile(filepath.Join(filepath.Dir(path), name))
			testkit.Must(t, err)
			for line := range strings.Lines(string(recorded)) {
				released := strings.TrimSpace(line)
				if !slices.ContainsFunc(current, func(now string) bool { return accepts(now, released) }) {
					t.Errorf("release %s had %s", filepath.Base(filepath.Dir(path)), released)
				}
			}
		}
	}
}

// accepts reports whether a signature takes every call that a released one took. It may differ only in
// parameters at its end that have defaults, and in a first one that has become optional.
// A flag with a few fixed values may gain more.
func accepts(now, released string) bool {
	for _, required := range requiredParameter.FindAllStringSubmatch(released, -1) { // it may have become optional
		now = strings.Replace(now, "("+required[1]+"=None", "("+required[1], 1)
	}
	added, ok := strings.CutPrefix(now, strings.TrimSuffix(released, ")"))
	if isChoice := strings.Contains(released, " --") && strings.Contains(released, "|"); isChoice && ok {
		return added == "" || strings.HasPrefix(added, "|")
	}
	return now == released || ok && strings.HasSuffix(released, ")") && optionalParameters.MatchString(added)
}

var requiredParameter = regexp.MustCompile(`\((\w+)[,)]`)

var optionalParameters = regexp.MustCompile(`^(, (\*|\w+=[^,]+))+\)$`)

func TestASignatureMayOnlyGainOptionalParameters(t *testing.T) {
	for now, want := range map[string]bool{
		"f(a, b=1)": true, "f(a, b=1, c=None)": true, "f(a, b=1, *, c=None)": true,
		"f(a=None, b=1)": true,
		"f(a)":           false, "f(a, b=2)": false, "f(a, b=10)": false, "f(a, b=1, *, c)": false, "f(a, c=None, b=1)": false,
	} {
		if got := accepts(now, "f(a, b=1)"); got != want {
			t.Errorf("%s: got %t", now, got)
		}
	}
}

func scriptInterface() (lines []string) {
	for _, module := range documented() {
		for _, entry := range reference.Entries(module) {
			lines = append(lines, entry.Name+"("+typing.WithoutTypes(entry.Params)+")")
		}
		for name := range module.Values {
			lines = append(lines, strings.TrimPrefix(module.Name+"."+name, "."))
		}
	}
	return lines
}

func commandInterface() []string {
	lines := commandNames()
	for _, command := range commandNames() {
		newSettings().commandLine(command).flags.VisitAll(func(flag *pflag.Flag) {
			lines = append(lines, strings.TrimSpace(fmt.Sprint(command, " --",
				flag.Name, strings.TrimSuffix(" -"+flag.Shorthand, " -"), " ", flag.Value.Type())))
		})
	}
	return lines
}

// goInterface has a line for each exported function, type, method, field and constant of the public packages.
func goInterface(t *testing.T) (lines []string) {
	const module = "github.com/kstar-run/kstar/"
	public := []string{"builtins", "core", "docs", "kstartest", "remotecommand", "runtime", "stdlib"}
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", "{{.ImportPath}} {{.Export}}")
	for _, name := range public {
		list.Args = append(list.Args, module+name)
	}
	listed, err := list.Output()
	testkit.Must(t, err)
	exports := map[string]string{}
	for line := range strings.Lines(string(listed)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exports[path])
	})
	for _, name := range public {
		pkg, err := compiled.Import(module + name)
		testkit.Must(t, err)
		for _, declared := range pkg.Scope().Names() {
			for _, feature := range featuresOf(pkg.Scope().Lookup(declared)) {
				lines = append(lines, name+": "+feature)
			}
		}
	}
	return lines
}

func featuresOf(object types.Object) (lines []string) {
	if !object.Exported() {
		return nil
	}
	short := func(pkg *types.Package) string {
		if pkg == object.Pkg() {
			return ""
		}
		return pkg.Name()
	}
	if constant, ok := object.(*types.Const); ok {
		return []string{types.ObjectString(object, short) + " = " + constant.Val().String()}
	}
	if _, isType := object.(*types.TypeName); !isType {
		return []string{types.ObjectString(object, short)}
	}

	if structure, ok := object.Type().Underlying().(*types.Struct); ok {
		lines = append(lines, "type "+object.Name()+" struct")
		for field := range structure.Fields() {
			if field.Exported() {
				lines = append(lines, fmt.Sprintf("type %s struct, %s %s",
					object.Name(), field.Name(), types.TypeString(field.Type(), short)))
			}
		}
	} else {
		lines = append(lines, types.ObjectString(object, short))
	}
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if method.Obj().Exported() {
			signature := strings.TrimPrefix(types.TypeString(method.Type(), short), "func")
			lines = append(lines, fmt.Sprintf("method %s.%s%s", object.Name(), method.Obj().Name(), signature))
		}
	}
	return lines
}
