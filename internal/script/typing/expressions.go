package typing

import (
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/script/dialect"
)

func (fr *frame) note(expr syntax.Expr, t *Type) {
	if fr.Types != nil && fr.reports {
		fr.Types[expr] = t
	}
}

// eval returns the type of an expression, and reports what is wrong in it.
func (fr *frame) eval(expr syntax.Expr) (t *Type) {
	fr.stepsLeft--
	switch e := expr.(type) {
	case *syntax.Ident:
		t = fr.valueOf(e)
	case *syntax.Literal:
		t = typeOfLiteral(e)
	case *syntax.ParenExpr:
		t = fr.eval(e.X)
	case *syntax.DotExpr:
		t = fr.attribute(e)
	case *syntax.CallExpr:
		t = fr.call(e)
	case *syntax.IndexExpr:
		t = fr.index(e)
	case *syntax.SliceExpr:
		t = fr.slice(e)
	case *syntax.BinaryExpr:
		t = fr.binary(e)
	case *syntax.UnaryExpr:
		t = fr.unary(e)
	case *syntax.CondExpr:
		fr.condition(e.Cond)
		fr.onlyIf(e.Cond, true, func() { t = fr.eval(e.True) })
		fr.onlyIf(e.Cond, false, func() { t = join(t, fr.eval(e.False)) })
	case *syntax.LambdaExpr:
		t = fr.define(e)
	default:
		t = fr.container(expr)
	}
	if t == never {
		t = nil
	}
	fr.note(expr, t)
	return t
}

func (fr *frame) evalAll(exprs []syntax.Expr) []*Type {
	types := make([]*Type, len(exprs))
	for i, expr := range exprs {
		types[i] = fr.eval(expr)
	}
	return types
}

func typeOfLiteral(literal *syntax.Literal) *Type {
	switch value := literal.Value.(type) {
	case string:
		if literal.Token == syntax.BYTES {
			return &Type{Name: nameBytes}
		}
		return &Type{Name: nameString, value: starlark.String(value)}
	case float64:
		return floatType
	}
	return intType
}

func (fr *frame) valueOf(name *syntax.Ident) *Type {
	if dialect.FirstMention(name) == nil {
		if fr.earlier.Has(name.Name) {
			return fr.World.TypeOf(fr.earlier[name.Name])
		}
		return fr.World.Global(name.Name)
	}
	v := fr.variableOf(name)
	if v.isTested {
		return nil
	}
	for owner := fr; owner != nil; owner = owner.outer {
		if owner.function == v.owner && owner == fr {
			return fr.values[v]
		} else if owner.function == v.owner {
			return owner.valueForOthers(v)
		}
	}
	return nil
}

func (fr *frame) container(expr syntax.Expr) *Type {
	switch e := expr.(type) {
	case *syntax.TupleExpr:
		return newType(nameTuple, fr.evalAll(e.List)...)
	case *syntax.ListExpr:
		items := fr.evalAll(e.List)
		return withItems(newType(nameList, joinAll(items).generalized()), items)
	case *syntax.DictExpr:
		var keys, values []*Type
		for _, entry := range e.List {
			entry, _ := entry.(*syntax.DictEntry)
			keys, values = append(keys, fr.eval(entry.Key)), append(values, fr.eval(entry.Value))
		}
		if len(keys) == 0 {
			return newType(nameDict, never, never)
		}
		// Such a dict is a record as often as not, and gains entries of other types through any of its names.
		return withItems(newType(nameDict, joinAll(keys).generalized(), nil), values)
	case *syntax.Comprehension:
		for _, clause := range e.Clauses {
			if loop, ok := clause.(*syntax.ForClause); ok {
				fr.assign(loop.Vars, fr.itemOf(loop.X, fr.eval(loop.X)))
			} else if filter, ok := clause.(*syntax.IfClause); ok {
				fr.condition(filter.Cond)
			}
		}
		if entry, ok := e.Body.(*syntax.DictEntry); ok {
			return newType(nameDict, fr.eval(entry.Key).generalized(), fr.eval(entry.Value).generalized())
		}
		return newType(nameList, fr.eval(e.Body).generalized())
	}
	return nil
}

// withItems keeps only those of a container that has no containers, so that its depth bounds the work on it.
func withItems(container *Type, items []*Type) *Type {
	if !slices.ContainsFunc(items, func(item *Type) bool { return item != nil && (item.depth > 1 || item.items != nil) }) {
		container.items = items
	}
	return container
}

// forEach joins what operate gives for the members of t. It fails only if it does for all of them.
func forEach(t *Type, operate func(member *Type) (_ *Type, works bool)) (_ *Type, works bool) {
	members, result := t.Members(), never
	if len(members) == 0 {
		return nil, true
	}
	for _, member := range members {
		if outcome, worked := operate(member); worked {
			result, works = join(result, outcome), true
		}
	}
	return result, works
}

func implements[I any](v starlark.Value) bool {
	_, does := v.(I)
	return does
}

// noneHas reports whether a value is known to have none of the abilities.
func (fr *frame) noneHas(t *Type, abilities ...func(starlark.Value) bool) bool {
	_, someHas := forEach(t, func(member *Type) (*Type, bool) {
		sample := fr.World.sampleOf(member)
		if member.fields != nil {
			sample = &data.Record{}
		}
		return nil, sample == nil ||
			slices.ContainsFunc(abilities, func(has func(starlark.Value) bool) bool { return has(sample) })
	})
	return !someHas
}

func (fr *frame) attribute(dot *syntax.DotExpr) *Type {
	owner, name := fr.eval(dot.X), dot.Name.Name
	t, exists := forEach(owner, func(member *Type) (*Type, bool) { return fr.World.Attribute(member, name) })
	_, isCall := dot.X.(*syntax.CallExpr)
	_, isProbed := fr.probed[name]
	switch {
	case owner.is(nameNone) && isCall:
		return fr.report(dot.Name, "", "the call returns None, which has no .%s field", name)
	case exists || isProbed || !fr.reports:
		return t
	}
	first := owner.Members()[0]
	names, hint := fr.World.Attributes(first), hintForPair(owner)
	if object, _ := fr.World.Attribute(first, "object"); hint == "" && len(object.Members()) == 1 {
		if slices.Contains(fr.World.Attributes(object.Members()[0]), name) {
			hint = "write .object." + name
		}
	}
	if hint != "" || len(names) == 0 {
		return fr.report(dot.Name, hint, "%s has no .%s field", first.Name, name)
	}
	return fr.report(dot.Name, "", "%w", data.NoSuchField(first.Name, name, names))
}

// hintForPair returns "" unless t is what catch returns.
func hintForPair(t *Type) string {
	if t.is(nameTuple) && len(t.Args) == 2 &&
		slices.ContainsFunc(t.Args[1].Members(), func(m *Type) bool { return m.is("error") }) {
		return "catch returns a pair: write value, err = catch(...)"
	}
	return ""
}

// itemOf returns the type of what a loop over t gets.
func (fr *frame) itemOf(at syntax.Node, t *Type) *Type {
	if fr.noneHas(t, implements[starlark.Iterable]) {
		return fr.report(at, "", "%s value is not iterable", t.Members()[0].Name)
	}
	return fr.World.itemOf(t)
}

func (w *World) itemOf(t *Type) *Type {
	item, _ := forEach(t, func(member *Type) (*Type, bool) {
		declared := w.declarationOf(member)
		switch {
		case member.Name == nameTuple && member.Args != nil:
			return joinAll(member.Args), true
		case declared == nil:
			return nil, true
		}
		return w.parse(declared.Yields, bindingsOf(member)), declared.Sample == nil ||
			implements[starlark.Iterable](declared.Sample)
	})
	if item == never {
		return nil
	}
	return item
}

func (fr *frame) index(e *syntax.IndexExpr) *Type {
	owner, key := fr.eval(e.X), fr.eval(e.Y)
	if fr.noneHas(owner, implements[starlark.Indexable], implements[starlark.Mapping]) {
		return fr.report(e, "", "unhandled index operation %s[%s]", owner.Members()[0].Name, key)
	}
	if key.is(nameString) && fr.noneHas(owner, implements[starlark.Mapping]) {
		return fr.report(e.Y, hintForPair(owner), "the index of a %s is an int, and not a string", owner.Members()[0].Name)
	}
	t, _ := forEach(owner, func(member *Type) (*Type, bool) {
		position, _ := e.Y.(*syntax.Literal)
		switch name, isText := key.text(); {
		case member.Name == nameDict:
			return member.arg(1), true
		case member.Name == nameString:
			return stringType, true
		case member.Name == nameTuple && position != nil && position.Token == syntax.INT:
			i, _ := position.Value.(int64)
			return member.arg(int(i)), true
		case member.Name == nameList || member.Name == nameTuple:
			return fr.World.itemOf(member), true
		case isText:
			field, _ := fr.World.Attribute(member, name)
			return field, true
		}
		return nil, true
	})
	return t
}

func (fr *frame) slice(e *syntax.SliceExpr) *Type {
	owner := fr.eval(e.X)
	for _, bound := range []syntax.Expr{e.Lo, e.Hi, e.Step} {
		if bound != nil {
			fr.eval(bound)
		}
	}
	switch {
	case fr.noneHas(owner, implements[starlark.Sliceable]):
		return fr.report(e, "", "a %s cannot be sliced", owner.Members()[0].Name)
	case owner.is(nameString):
		return stringType
	case owner.is(nameList):
		return owner.generalized()
	}
	return nil
}
