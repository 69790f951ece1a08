package typing

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// anyField is the name of a last field that stands for all others.
const anyField = "*"

// A World is all that scripts can name. Only [World.Compile] and [World.Advise] are safe for concurrent use.
type World struct {
	// Builtins are by their full names, such as pod.exec. Modules has the doc of each.
	Builtins map[string]*Function
	Modules  map[string]string
	// Describe returns the declaration of a type, or nil.
	Describe func(name string) *Declaration

	values    starlark.StringDict // by their full names
	members   map[string][]string // the sorted names in each module, and for "" the globals, less Starlark's own
	libraries []library
	*caches
}

// caches hold what has been worked out of a world.
type caches struct {
	declarations map[string]*Declaration
	expressions  map[string]syntax.Expr
	types        map[string]*Type // of the expressions that have no variable
	analyses     map[*File]*Analysis
}

func newCaches() *caches {
	return &caches{
		declarations: maps.Clone(standardTypes()), expressions: map[string]syntax.Expr{}, types: map[string]*Type{},
		analyses: map[*File]*Analysis{},
	}
}

func (w *World) hasMember(module, name string) bool { return slices.Contains(w.members[module], name) }

func (w *World) declarationOf(t *Type) *Declaration {
	declared, isKnown := w.declarations[t.Name]
	if !isKnown {
		declared = w.Describe(t.Name)
		w.declarations[t.Name] = declared
	}
	return declared
}

// sampleOf returns a value of the type to try operations on, or nil.
func (w *World) sampleOf(t *Type) starlark.Value {
	if declared := w.declarationOf(t); declared != nil {
		return declared.Sample
	}
	return nil
}

// bindings say what the variables T and U of a declaration stand for.
type bindings map[string]*Type

func isVariable(name string) bool { return name == "T" || name == "U" }

func bindingsOf(t *Type) bindings { return bindings{"T": t.arg(0), "U": t.arg(1)} }

// parse returns the type that a declaration spells. With nil bindings, its variables stay as they are.
func (w *World) parse(text string, bound bindings) *Type {
	if t, isKnown := w.types[text]; isKnown || text == "" {
		return t
	}
	expr, isKnown := w.expressions[text]
	if !isKnown {
		expr, _ = new(syntax.FileOptions).ParseExpr("", text, 0) // what does not parse is a type that is not known
		w.expressions[text] = expr
	}
	isGeneric := false
	t := typeIn(expr, func(name string) *Type {
		isGeneric = true
		if bound == nil {
			return &Type{Name: name}
		}
		return bound[name]
	})
	if !isGeneric {
		w.types[text] = t
	}
	return t
}

func typeIn(expr syntax.Expr, variable func(string) *Type) *Type {
	switch expr := expr.(type) {
	case *syntax.Literal:
		return &Type{Name: nameString, Choices: []string{fmt.Sprint(expr.Value)}}
	case *syntax.BinaryExpr:
		left, right := typeIn(expr.X, variable), typeIn(expr.Y, variable)
		if left.is(nameString) && left.Choices != nil && right.is(nameString) && right.Choices == nil {
			return &Type{Name: nameString, Choices: left.Choices, Open: true}
		}
		return join(left, right)
	case *syntax.IndexExpr:
		written := []syntax.Expr{expr.Y}
		if several, ok := expr.Y.(*syntax.TupleExpr); ok {
			written = several.List
		}
		args := make([]*Type, len(written))
		for i, arg := range written {
			args[i] = typeIn(arg, variable)
		}
		return newType(nameIn(expr.X), args...)
	}
	switch name := nameIn(expr); {
	case isVariable(name):
		return variable(name)
	case name == "" || name == nameAny:
		return nil
	default:
		return &Type{Name: name}
	}
}

// nameIn returns a name, which may have dots, or "" for any other expression.
func nameIn(expr syntax.Expr) string {
	switch expr := expr.(type) {
	case *syntax.Ident:
		return expr.Name
	case *syntax.DotExpr:
		return nameIn(expr.X) + "." + expr.Name.Name
	}
	return ""
}

// Global returns the type of a name that needs no definition, such as pod or pod.exec.
func (w *World) Global(name string) *Type {
	if builtin, isBuiltin := w.Builtins[name]; isBuiltin {
		return typeOfFunction(builtin)
	}
	if _, isModule := w.Modules[name]; isModule {
		return &Type{Name: nameModule, module: name}
	}
	return w.TypeOf(cmp.Or(w.values[name], starlark.Universe[name]))
}

// Globals returns the names that need no definition and no module. Some may come twice.
func (w *World) Globals() []string { return slices.Concat(w.members[""], starlark.Universe.Keys()) }

// TypeOf returns the type of a value that exists.
func (w *World) TypeOf(v starlark.Value) *Type {
	switch v := v.(type) {
	case nil:
		return nil
	case starlark.NoneType:
		return noneType
	case starlark.String, starlark.Bool, starlark.Int:
		return &Type{Name: v.Type(), value: v}
	case *starlark.Function:
		return typeOfFunction(&Function{Name: v.Name(), Params: paramsOfFunction(v), Doc: v.Doc()})
	case starlark.Callable:
		return &Type{Name: nameFunction}
	}
	if t := (&Type{Name: v.Type()}); w.declarationOf(t) != nil {
		return t
	}
	return nil
}

// paramsOfFunction gives the names alone, which is enough to complete them.
func paramsOfFunction(fn *starlark.Function) (params Params) {
	for i := range fn.NumParams() {
		name, _ := fn.Param(i)
		params = append(params, Param{Name: name, Default: "..."})
	}
	return params
}

// Attribute returns the type of a field or a method of a type that is no union. exists is false only if that is known.
func (w *World) Attribute(t *Type, name string) (_ *Type, exists bool) {
	if t.module != "" {
		return w.Global(t.module + "." + name), true // the compiler refuses what a module lacks
	}
	if t.fields != nil {
		field, exists := t.fields[name]
		return field, exists
	}
	declared := w.declarationOf(t)
	if declared == nil {
		return nil, true
	}
	for _, field := range declared.Fields {
		if field.Name == name || field.Name == anyField {
			return w.parse(field.Type, bindingsOf(t)), true
		}
	}
	for _, method := range declared.Methods {
		if method.Name == name {
			bound := *method
			bound.Name, bound.receiver = t.Name+"."+name, bindingsOf(t)
			return typeOfFunction(&bound), true
		}
	}
	names := w.Attributes(t)
	return nil, names == nil || slices.Contains(names, name)
}

// Attributes returns the names of a type's fields and methods, or nil if they are not known.
func (w *World) Attributes(t *Type) (names []string) {
	declared := w.declarationOf(t)
	switch {
	case t.module != "":
		return w.members[t.module]
	case t.fields != nil:
		return append([]string{}, slices.Sorted(maps.Keys(t.fields))...)
	case declared == nil:
		return nil
	}
	for _, field := range declared.Fields {
		if field.Name != anyField {
			names = append(names, field.Name)
		}
	}
	for _, method := range declared.Methods {
		names = append(names, method.Name)
	}
	if sample, hasAttrs := declared.Sample.(starlark.HasAttrs); hasAttrs && isStandardType(t.Name) {
		return sample.AttrNames() // the library has the last word on its own types
	} else if declared.Sample != nil && !hasAttrs {
		return []string{}
	}
	return names
}

// Doc returns the Markdown that describes a module or a declared type, or "".
func (w *World) Doc(t *Type) string {
	members := t.Members()
	switch {
	case len(members) != 1:
		return ""
	case members[0].module != "":
		return w.Modules[members[0].module]
	case w.declarationOf(members[0]) != nil:
		return w.declarationOf(members[0]).Doc
	}
	return ""
}
