// Package typing is the static checker. It finds a script's mistakes without a run, from the declarations of a [World].
//
// [World.Compile] judges what is written out, and only its findings can refuse a script. [World.Advise] then works out
// what the expressions can be. It follows values through variables, loops and the script's own functions, and reports
// only what is wrong for every type that a value can have. Where it does not know, it is silent.
package typing

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"
)

// A Type is what is known of a value. A nil one means that it could be anything. A Type never changes.
type Type struct {
	// Name is what type() gives for a value of Starlark's own, or else a declared name.
	Name string
	// Args are the members of a union, the items of a tuple, or what stands in brackets after any other name.
	Args []*Type
	// Choices are the strings that a declaration allows. With Open it allows others too.
	Choices []string
	Open    bool

	function  *Function      // nil unless the value is known to be that one
	value     starlark.Value // the constant that it is, or with isPartial one that it looks like
	isPartial bool
	items     []*Type          // of a list or a dict that is written out
	fields    map[string]*Type // of a struct
	module    string
	depth     int
}

// The names that this package gives a meaning to.
const (
	nameNone, nameBool, nameInt, nameFloat      = "None", "bool", "int", "float"
	nameString, nameBytes, nameSecret           = "string", "bytes", "secret"
	nameList, nameTuple, nameDict, nameSet      = "list", "tuple", "dict", "set"
	nameFunction, nameStruct, nameModule        = "function", "struct", "module"
	nameUnion, nameIterable, nameTruth, nameAny = "union", "iterable", "truth", "any"
)

var (
	noneType, boolType = &Type{Name: nameNone}, &Type{Name: nameBool}
	intType, floatType = &Type{Name: nameInt}, &Type{Name: nameFloat}
	stringType         = &Type{Name: nameString}
	// never is the type of no value, such as an item of an empty list.
	never = &Type{Name: nameUnion}
)

// A type that is deeper, or has more members, counts as unknown. So none can grow without end.
const maxDepth, maxMembers = 6, 8

func newType(name string, args ...*Type) *Type {
	t := &Type{Name: name, Args: args}
	for i, arg := range args {
		if arg != nil && arg.depth >= maxDepth {
			args[i] = nil
		} else if arg != nil {
			t.depth = max(t.depth, arg.depth+1)
		}
	}
	return t
}

func (t *Type) is(name string) bool { return t != nil && t.Name == name }

// arg returns nil for one that is not there.
func (t *Type) arg(i int) *Type {
	if t == nil || i >= len(t.Args) || t.Args[i] == never {
		return nil
	}
	return t.Args[i]
}

// Members returns the types that a value of t can have, less None. It is empty if nothing else is known.
func (t *Type) Members() []*Type {
	switch {
	case t == nil || t.Name == nameNone:
		return nil
	case t.Name != nameUnion:
		return []*Type{t}
	}
	return slices.DeleteFunc(slices.Clone(t.Args), func(member *Type) bool { return member.Name == nameNone })
}

// Function returns the function that a value is known to be, unless it is None, or else nil.
func (t *Type) Function() *Function {
	if members := t.Members(); len(members) == 1 {
		return members[0].function
	}
	return nil
}

func (t *Type) alternatives() []*Type {
	if t.is(nameUnion) {
		return t.Args
	}
	return []*Type{t}
}

// text returns the string that a value is known to be.
func (t *Type) text() (_ string, isKnown bool) {
	if t == nil || t.value == nil || t.isPartial {
		return "", false
	}
	return starlark.AsString(t.value)
}

// join returns the type of a value that has one type or the other.
func join(a, b *Type) *Type {
	switch {
	case a == nil || b == nil:
		return nil
	case a == b || b == never:
		return a
	case a == never:
		return b
	}
	members := slices.Clone(a.alternatives())
	for _, added := range b.alternatives() {
		if i := slices.IndexFunc(members, func(m *Type) bool { return m.Name == added.Name }); i >= 0 {
			members[i] = merge(members[i], added)
		} else {
			members = append(members, added)
		}
	}
	switch {
	case len(members) > maxMembers:
		return nil
	case len(members) == 1:
		return members[0]
	}
	union := &Type{Name: nameUnion, Args: members}
	for _, member := range members {
		union.depth = max(union.depth, member.depth)
	}
	return union
}

func joinAll(types []*Type) *Type {
	all := never
	for _, t := range types {
		all = join(all, t)
	}
	return all
}

// merge keeps what two types of one name have in common.
func merge(a, b *Type) *Type {
	if same(a, b) {
		return a
	}
	var args []*Type
	for i := 0; i < len(a.Args) && len(a.Args) == len(b.Args); i++ {
		args = append(args, join(a.Args[i], b.Args[i]))
	}
	merged := newType(a.Name, args...)
	if a.Choices != nil && b.Choices != nil {
		merged.Choices, merged.Open = slices.Clone(a.Choices), a.Open || b.Open
		for _, choice := range b.Choices {
			if !slices.Contains(merged.Choices, choice) {
				merged.Choices = append(merged.Choices, choice)
			}
		}
	}
	return merged
}

func same(a, b *Type) bool {
	if a == b || a == nil || b == nil {
		return a == b
	}
	return a.Name == b.Name && a.function == b.function && a.module == b.module && a.isPartial == b.isPartial &&
		sameConstant(a.value, b.value) && a.Open == b.Open && slices.Equal(a.Choices, b.Choices) &&
		slices.EqualFunc(a.Args, b.Args, same) && slices.EqualFunc(a.items, b.items, same) &&
		(a.fields == nil) == (b.fields == nil) && maps.EqualFunc(a.fields, b.fields, same)
}

func sameConstant(a, b starlark.Value) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	equal, _ := starlark.Equal(a, b) // constants always compare
	return equal
}

// generalized returns t without what is known of one particular value.
func (t *Type) generalized() *Type {
	if t == nil || t.value == nil && t.items == nil {
		return t
	}
	general := *t
	general.value, general.isPartial, general.items = nil, false, nil
	return &general
}

// loosened returns the type of a value whose contents may have been changed.
func (t *Type) loosened() *Type {
	switch {
	case t == nil || t == never:
		return t
	case t.Name == nameUnion:
		all := never
		for _, member := range t.Args {
			all = join(all, member.loosened())
		}
		return all
	case slices.Contains([]string{nameList, nameDict, nameSet, nameTuple, nameStruct}, t.Name):
		return newType(t.Name)
	}
	return t
}

// String writes the type as a declaration would.
func (t *Type) String() string {
	if t == nil || t == never {
		return nameAny
	}
	var parts []string
	for _, arg := range t.Args {
		parts = append(parts, arg.String())
	}
	switch {
	case t.Name == nameUnion:
		return strings.Join(parts, " | ")
	case t.Choices != nil && !t.Open:
		for _, choice := range t.Choices {
			parts = append(parts, strconv.Quote(choice))
		}
		return strings.Join(parts, " | ")
	case t.Name == nameFunction || !slices.ContainsFunc(parts, func(part string) bool { return part != nameAny }):
		return cmp.Or(t.module, t.Name)
	}
	return t.Name + "[" + strings.Join(parts, ", ") + "]"
}
