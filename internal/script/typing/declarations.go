package typing

import (
	"io/fs"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/script/data"
)

// Package runtime imports this one, so its Module, Builtin and Type cannot be named here. These have the same fields,
// which it documents. If the two drift apart, no call of [NewWorld] compiles.
type (
	moduleFields[B, T any] = struct {
		Name, Doc string
		Builtins  []B
		Hideable  bool
		Values    starlark.StringDict
		Files     fs.FS
		Literals  literalChecks
		Types     []T
		Describe  func(name string) *T
		Unpacker  func(pointer any) starlark.Unpacker
	}
	builtinFields[Effect, Fn any] = struct {
		Name, Params, Returns string
		Refine                func(given map[string]starlark.Value) map[string]string
		Doc                   string
		Yields                map[string][]string
		Effect                Effect
		UsesOnlyCore          bool
		Check                 func(given map[string]starlark.Value) error
		Fn                    Fn
	}
	typeFields[B, F any] = struct {
		Name, Doc, Is string
		Fields        []F
		Methods       []B
		Yields        string
		Sample        starlark.Value
		Check         func(starlark.Value) error
	}
	literalChecks = map[string]func(starlark.Value) error
)

// A Declaration is that of a named type.
type Declaration = typeFields[*Function, Field]

// A Field is an attribute of a declared type.
type Field = struct{ Name, Type string }

// NewWorld returns the world of a runtime's modules, which are a []runtime.Module.
func NewWorld[M ~moduleFields[B, T], B ~builtinFields[E, Fn], T ~typeFields[B, F], F ~Field, E, Fn any](
	modules []M,
) *World {
	w := &World{
		Builtins: map[string]*Function{}, Modules: map[string]string{}, values: starlark.StringDict{},
		members: map[string][]string{}, caches: newCaches(),
	}
	for _, builtin := range standardFunctions() {
		w.Builtins[builtin.Name] = builtin
	}
	for _, m := range modules {
		module := moduleFields[B, T](m)
		if module.Files != nil {
			w.libraries = append(w.libraries, library{name: "@" + module.Name, files: module.Files, literals: module.Literals})
			continue
		}
		if module.Name != "" {
			w.Modules[w.addMember("", module.Name)] = module.Doc
		}
		for _, declared := range module.Builtins {
			builtin := builtinFrom(declared, module.Literals)
			builtin.Name = w.addMember(module.Name, builtin.Name)
			w.Builtins[builtin.Name] = builtin
		}
		for name, value := range module.Values {
			w.values[w.addMember(module.Name, name)] = value
		}
	}
	for _, names := range w.members {
		slices.Sort(names)
	}
	w.Describe = func(name string) *Declaration {
		for _, m := range modules {
			module := moduleFields[B, T](m)
			if i := slices.IndexFunc(module.Types, func(t T) bool { return typeFields[B, F](t).Name == name }); i >= 0 {
				return declarationFrom(module.Types[i], module.Literals)
			}
			if module.Describe != nil {
				if t := module.Describe(name); t != nil {
					return declarationFrom(*t, module.Literals)
				}
			}
		}
		return nil
	}
	return w
}

// addMember returns the member's full name.
func (w *World) addMember(module, name string) string {
	w.members[module] = append(w.members[module], name)
	return strings.TrimPrefix(module+"."+name, ".")
}

func builtinFrom[B ~builtinFields[E, Fn], E, Fn any](declared B, literals literalChecks) *Function {
	b := builtinFields[E, Fn](declared)
	return &Function{
		Name: b.Name, Params: ParseParams(b.Params), Returns: b.Returns, Doc: b.Doc,
		refine: b.Refine, check: b.Check, itemChoices: b.Yields, literals: literals,
	}
}

func declarationFrom[T ~typeFields[B, F], B ~builtinFields[E, Fn], F ~Field, E, Fn any](
	declared T, literals literalChecks,
) *Declaration {
	t := typeFields[B, F](declared)
	d := &Declaration{Name: t.Name, Doc: t.Doc, Is: t.Is, Yields: t.Yields, Sample: t.Sample, Check: t.Check}
	if record, isRecord := t.Sample.(*data.Record); isRecord {
		for _, field := range record.Fields {
			if field.Type == "" {
				field.Type = field.Value.Type()
			}
			d.Fields = append(d.Fields, Field{Name: field.Name, Type: field.Type})
		}
	}
	for _, field := range t.Fields {
		d.Fields = append(d.Fields, Field(field))
	}
	for _, method := range t.Methods {
		d.Methods = append(d.Methods, builtinFrom(method, literals))
	}
	return d
}
