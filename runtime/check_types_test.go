package runtime_test

import (
	"flag"
	"fmt"
	"io"
	"strings"
	"testing"

	"go.starlark.net/starlark"
	"pgregory.net/rapid"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/runtime"
)

func TestAHostDeclaresTypes(t *testing.T) {
	rt := runtime.New(runtime.Options{Modules: []runtime.Module{{
		Name:     "desk",
		Types:    []runtime.Type{{Name: "ticket", Fields: []runtime.Field{{Name: "state", Type: `"open" | "closed"`}}}},
		Builtins: []runtime.Builtin{{Name: "find", Params: "team: string", Returns: "list[ticket]", Fn: nothing}},
	}}})
	program, err := rt.Compile(runtime.Text("a.star",
		"desk.find(1)\nfor t in desk.find('a'):\n    t.stat\n    t.state == 'Open'\n    t.state == 'open'"))
	if err != nil {
		t.Fatal(err)
	}
	var lines []int
	for _, warning := range program.Warnings() {
		lines = append(lines, warning.Line)
	}
	if fmt.Sprint(lines) != "[1 3 4]" {
		t.Errorf("got %+v", program.Warnings())
	}
}

func nothing(*runtime.Call) (starlark.Value, error) { return starlark.None, nil }

// The interpreter is the judge: a statement that it runs without an error has no finding.
func TestTypesRefuseNothingThatRuns(t *testing.T) {
	rt := runtime.New(runtime.Options{})
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1") // so that it fails only when the code has changed
	}
	leaves := strings.Fields(`a b 0 1 2.5 "x" "1" b"x" None True [] [1] ["x"] (1,"x") {"x":1} {} set([1]) range(2)
		duration("1s") struct(x=1)`)
	forms := strings.Split(`(@ + @);(@ * @);(@ - @);(@ // @);(@ % @);(@ | @);(@ < @);(@ in @);(@ or 1);(-@);@[@];@[@:];`+
		`len(@);str(@);int(@);list(@);dict(@);sorted(@);max(@, @);zip(@, @);enumerate(@);abs(@);(@).x;(@).join(@);`+
		`(@).split(@);(@).get(@, @);(@).pop();(@).items();(@).index(@);(@).startswith(@);[@, @];(@, @);{"k": @};`+
		`[i + @ for i in [@]];same(@);catch(same, @);(lambda x: x + @)(@)`, ";")
	statements := []string{
		"a = @", "b = @", "a += @", "a, b = @", "a.append(@)", "a[@] = @", "b.extend(@)", "grow(a)",
		"a = {}", "b = a", "for a in [@]: b = @",
	}
	rapid.Check(t, func(t *rapid.T) {
		var fill func(form string, depth int) string
		fill = func(form string, depth int) string {
			for strings.Contains(form, "@") {
				part := rapid.SampledFrom(leaves).Draw(t, "leaf")
				if depth > 0 && rapid.Bool().Draw(t, "deeper") {
					part = fill(rapid.SampledFrom(forms).Draw(t, "form"), depth-1)
				}
				form = strings.Replace(form, "@", part, 1)
			}
			return form
		}
		text := "def same(x): return x\ndef grow(x): x.append('x')\na, b = [1], 'x'\n"
		for range testkit.Seeds(10, 30) {
			longer := text + fill(rapid.SampledFrom(statements).Draw(t, "statement"), 2) + "\n"
			program, err := rt.Compile(runtime.Text("a.star", longer))
			if err == nil {
				_, err = rt.Run(t.Context(), program, runtime.RunOptions{Stdout: io.Discard})
			}
			if err != nil {
				continue
			}
			for _, warning := range program.Warnings() {
				if !strings.Contains(warning.Message, "always true") { // which is a mistake that runs
					t.Fatalf("%s\nruns, but: %+v", longer, warning)
				}
			}
			text = longer
		}
	})
}
