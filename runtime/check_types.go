package runtime

import (
	"cmp"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/script/inspect"
	"github.com/kstar-run/kstar/internal/script/typing"
)

// Warnings returns the [Problem.Advisory] ones of those that [Runtime.Check] finds. It works them out at each call.
func (p *Program) Warnings() []Problem { return p.compiledBy.advise(p.modules, nil) }

// advise returns what the types show in a script's own files, except at the places of the known problems.
func (rt *Runtime) advise(modules map[string]*module, known []Problem) (problems []Problem) {
	type place struct {
		file         string
		line, column int
	}
	taken := map[place]bool{}
	for _, p := range known {
		taken[place{p.File, p.Line, p.Column}] = true
	}
	a := analysis{world: rt.world(), files: map[*module]*typing.File{}}
	for _, path := range slices.Sorted(maps.Keys(modules)) {
		m := modules[path]
		if m.inLibrary || m.syntax == nil {
			continue
		}
		file := a.of(m, false)
		file.Check()
		for _, finding := range file.Findings {
			if at := (place{path, int(finding.At.Line), int(finding.At.Col)}); !taken[at] {
				message := finding.Err.Error()
				taken[at], problems = true, append(problems, Problem{
					File: path, Line: at.line, Column: at.column, Message: message,
					Hint: cmp.Or(fault.HintOf(finding.Err), hintFor(runHabits, message)), Advisory: true,
				})
			}
		}
	}
	slices.SortStableFunc(problems, compareProblems)
	return problems
}

// An analysis has the types of the files that one script loads.
type analysis struct {
	world *typing.World
	files map[*module]*typing.File
}

func (a analysis) of(m *module, keepTypes bool) *typing.File {
	if m == nil || m.syntax == nil {
		return nil
	}
	if a.files[m] == nil { // the compiler has left out any load that would form a cycle
		a.files[m] = a.world.Analyze(typing.Source{
			Syntax: m.syntax, Size: len(m.text),
			Load: func(name string) *typing.File { return a.of(m.loads[name], keepTypes) },
			Predeclared: func(name string) (*typing.Type, bool) {
				return a.world.TypeOf(m.earlier[name]), m.earlier.Has(name)
			},
		}, keepTypes)
	}
	return a.files[m]
}

func (rt *Runtime) world() *typing.World {
	w := typing.NewWorld()
	for _, module := range rt.modules {
		if module.Files != nil {
			continue
		}
		prefix := ""
		if module.Name != "" {
			prefix, w.Modules[module.Name] = module.Name+".", module.Doc
		}
		for _, builtin := range module.Builtins {
			builtin.Name = prefix + builtin.Name
			w.Builtins[builtin.Name] = builtin.declaration(module)
		}
		for name, value := range module.Values {
			w.Values[prefix+name] = value
		}
	}
	w.Describe = rt.describe
	return w
}

func (b Builtin) declaration(module Module) typing.Builtin {
	return typing.Builtin{
		Name: b.Name, Params: b.Params, Returns: b.Returns, Doc: b.Doc, Refine: b.Refine, Literals: module.Literals,
	}
}

func (rt *Runtime) describe(name string) *typing.Declaration {
	for _, module := range rt.modules {
		if i := slices.IndexFunc(module.Types, func(t Type) bool { return t.Name == name }); i >= 0 {
			return module.Types[i].declaration(module)
		}
		if module.Describe != nil {
			if t := module.Describe(name); t != nil {
				return t.declaration(module)
			}
		}
	}
	return nil
}

func (t Type) declaration(module Module) *typing.Declaration {
	declared := &typing.Declaration{Name: t.Name, Doc: t.Doc, Is: t.Is, Yields: t.Yields, Sample: t.Sample, Check: t.Check}
	if record, isRecord := t.Sample.(*data.Record); isRecord {
		for _, field := range record.Fields {
			if field.Type == "" {
				field.Type = field.Value.Type()
			}
			declared.Fields = append(declared.Fields, typing.Field{Name: field.Name, Type: field.Type})
		}
	}
	for _, field := range t.Fields {
		declared.Fields = append(declared.Fields, typing.Field(field))
	}
	for _, method := range t.Methods {
		declared.Methods = append(declared.Methods, method.declaration(module))
	}
	return declared
}

func init() {
	inspect.Of = func(rt any) inspect.Runtime {
		own, _ := rt.(*Runtime)
		return inspected{own}
	}
}

type inspected struct{ runtime *Runtime }

func (i inspected) World() *typing.World { return i.runtime.world() }

func (i inspected) Analyze(
	path, text string, open func(string) (fs.File, error), earlier starlark.StringDict,
) *typing.File {
	root := &module{path: path, earlier: earlier}
	i.runtime.newCompiler(Source{Path: path, Open: open}).compile(root, strings.NewReader(text))
	file := analysis{i.World(), map[*module]*typing.File{}}.of(root, true)
	if file != nil {
		file.Check()
	}
	return file
}
