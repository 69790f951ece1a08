package builtins_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/internal/script/typing"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/tools/testrun"
	"github.com/kstar-run/kstar/runtime"
)

func checkingRuntime() *runtime.Runtime {
	return runtime.New(runtime.Options{Modules: slices.Concat(builtins.Modules(builtins.Options{}), testrun.Modules())})
}

func TestEveryDeclarationNamesTypesThatExist(t *testing.T) {
	rt := checkingRuntime()
	world := typing.NewWorld(rt.Modules())
	var all []*typing.Function
	var types []string
	for _, builtin := range world.Builtins {
		all = append(all, builtin)
	}
	for _, module := range rt.Modules() {
		for _, declared := range module.Types {
			declaration := world.Describe(declared.Name)
			all, types = append(all, declaration.Methods...), append(types, declaration.Is, declaration.Yields)
			for _, field := range declaration.Fields {
				types = append(types, field.Type)
			}
		}
	}
	for _, builtin := range all {
		if types = append(types, builtin.Returns); builtin.Returns == "" {
			t.Errorf("%s does not declare its result", builtin.Name)
		}
		for _, param := range builtin.Params {
			types = append(types, param.Type)
		}
	}
	for _, text := range types {
		if _, err := new(syntax.FileOptions).ParseExpr("", text, 0); text != "" && err != nil {
			t.Errorf("%q is not a type", text)
		}
		for _, name := range typeNameOrChoice.FindAllString(text, -1) {
			if name[0] != '"' && !slices.Contains(undeclaredTypes, name) && world.Describe(name) == nil {
				t.Errorf("%q has the type %s, which no module declares", text, name)
			}
		}
	}
}

var (
	typeNameOrChoice = regexp.MustCompile(`"[^"]*"|[\w.]+`)
	undeclaredTypes  = strings.Fields(`None bool int float string bytes time.time time.duration any list set dict tuple
		iterable function range struct truth T U`)
)

// Each line of the file that has a comment must have one finding, with those words, and no other line may have any.
func TestMistakesThatTypesShow(t *testing.T) {
	const path = "testdata/mistakes.txt"
	text, err := os.ReadFile(path)
	testkit.Must(t, err)
	found := map[int][]string{}
	for _, p := range checkingRuntime().Check(runtime.File(path)) {
		found[p.Line] = append(found[p.Line], p.Message+"; "+p.Hint)
		if !p.Advisory || p.Certain {
			t.Errorf("this would turn a passing check into a failing one: %+v", p)
		}
	}
	for i, line := range strings.Split(string(text), "\n") {
		_, want, isWrong := strings.Cut(line, "  # ")
		if got := found[i+1]; isWrong != (len(got) > 0) || len(got) > 1 || isWrong && !strings.Contains(got[0], want) {
			t.Errorf("%s:%d: %s\n\tgot %q", path, i+1, line, got)
		}
	}
}

func TestTypesShowNothingInScriptsThatWork(t *testing.T) {
	for _, folder := range []string{"examples", "stdlib", "testdata/scenarios", "internal/tools/testrun/testdata"} {
		paths, _ := filepath.Glob("../" + folder + "/*.star")
		if len(paths) == 0 {
			t.Errorf("%s has no scripts", folder)
		}
		for _, path := range paths {
			for _, p := range checkingRuntime().Check(runtime.File(path)) {
				if p.Advisory {
					t.Errorf("%s:%d: %s", p.File, p.Line, p.Message)
				}
			}
		}
	}
}

func BenchmarkCheckOf5000Lines(b *testing.B) {
	var script strings.Builder
	for i := range 500 {
		fmt.Fprintf(&script, `def step%d(selector, replicas = 1):
    d = k8s.scale("deploy/web-%[1]d", replicas)
    results = []
    for p in pod.list(selector):
        r, err = catch(pod.exec, p, ["ls", p.name], timeout = "5s")
        if err and err.kind == "lost" or p.phase != "Running":
            fail("%%s: %%s" %% (p.name, err))
        results.append(r)
    return [r.stdout + d.metadata.name for r in results]
print(step%[1]d("app=web", 2)[0].upper())
`, i)
	}
	rt := checkingRuntime()
	for b.Loop() {
		if problems := rt.Check(runtime.Text("long.star", script.String())); len(problems) > 0 {
			b.Fatal(problems[0])
		}
	}
}
