// Package data defines kstar's plain Starlark values, and turns any value into text and back.
package data

import (
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/fault/spell"
)

// A Record is an immutable value with named fields in a fixed order: a struct, or a result.
type Record struct {
	TypeName string
	Fields   []Field
	// Columns, if set, returns the record's row in a table, in place of all its fields.
	Columns func() []Field
	// Source is the Go value that the record stands for.
	Source any
}

// A Field is one attribute of a Record.
type Field struct {
	Name string
	// Type is as a declaration spells it. Empty means that of the value, which is then always of one type.
	Type  string
	Value starlark.Value
	// Compute, if set, yields the value when it is first asked for.
	Compute func() starlark.Value
	// Quiet leaves a long or redundant field out when the record is printed.
	Quiet bool
	// Unlisted leaves it out of dir and of encodings too, so that what a script prints does not change with a new field.
	Unlisted bool
}

func (f *Field) get() starlark.Value {
	if f.Value == nil {
		f.Value = f.Compute()
	}
	return f.Value
}

var (
	_ starlark.HasAttrs   = (*Record)(nil)
	_ starlark.Comparable = (*Record)(nil)
)

// Type implements [starlark.Value].
func (r *Record) Type() string { return r.TypeName }

// Truth implements [starlark.Value].
func (r *Record) Truth() starlark.Bool { return true }

func (r *Record) String() string {
	var out strings.Builder
	writeRepr(&out, r, nil)
	return out.String()
}

// Freeze implements [starlark.Value].
func (r *Record) Freeze() {
	for i := range r.Fields {
		r.Fields[i].get().Freeze()
	}
}

// Hash implements [starlark.Value]. Like equality, it ignores the order of the fields.
func (r *Record) Hash() (uint32, error) {
	var sum uint32
	for i := range r.Fields {
		hash, err := starlark.Tuple{starlark.String(r.Fields[i].Name), r.Fields[i].get()}.Hash()
		if err != nil {
			return 0, fmt.Errorf("unhashable type: %s (its .%s is not hashable)", r.TypeName, r.Fields[i].Name)
		}
		sum += hash
	}
	return sum, nil
}

// Attr implements [starlark.HasAttrs].
func (r *Record) Attr(name string) (starlark.Value, error) {
	if i := slices.IndexFunc(r.Fields, func(f Field) bool { return f.Name == name }); i >= 0 {
		return r.Fields[i].get(), nil
	}
	return nil, NoSuchField(r.TypeName, name, r.AttrNames())
}

// NoSuchField is the error for a misspelt attribute.
func NoSuchField(typeName, name string, names []string) error {
	if nearest := spell.Nearest(name, names); nearest != "" {
		return fmt.Errorf("%s has no .%s field (did you mean .%s?)", typeName, name, nearest)
	}
	return fmt.Errorf("%s has no .%s field; it has: %s", typeName, name, strings.Join(names, ", "))
}

// AttrNames implements [starlark.HasAttrs], in the order of the fields.
func (r *Record) AttrNames() []string {
	names := make([]string, 0, len(r.Fields))
	for _, field := range r.Fields {
		if !field.Unlisted {
			names = append(names, field.Name)
		}
	}
	return names
}

// CompareSameType implements [starlark.Comparable].
func (r *Record) CompareSameType(op syntax.Token, y starlark.Value, depth int) (bool, error) {
	if op != syntax.EQL && op != syntax.NEQ {
		return false, fmt.Errorf("%s %s %s not implemented", r.Type(), op, y.Type())
	}
	other, ok := y.(*Record)
	if !ok || r.TypeName != other.TypeName || len(r.Fields) != len(other.Fields) {
		return op == syntax.NEQ, nil
	}
	for i := range r.Fields {
		theirs, _ := other.Attr(r.Fields[i].Name)
		if theirs == nil {
			return op == syntax.NEQ, nil
		}
		if equal, err := starlark.EqualDepth(r.Fields[i].get(), theirs, depth-1); err != nil || !equal {
			return op == syntax.NEQ, err
		}
	}
	return op == syntax.EQL, nil
}

// writeRepr writes what Value.String returns, but survives a cycle that passes through a Record.
func writeRepr(out *strings.Builder, v starlark.Value, path []starlark.Value) {
	switch v.(type) {
	case *Record, *starlark.List, *starlark.Dict:
		if slices.Contains(path, v) || len(path) > MaxDepth {
			out.WriteString("...")
			return
		}
		path = append(path, v)
	}
	separator := ""
	item := func(label string, value starlark.Value) {
		out.WriteString(separator + label)
		writeRepr(out, value, path)
		separator = ", "
	}
	switch v := v.(type) {
	case *Record:
		out.WriteString(v.TypeName + "(")
		for i := range v.Fields {
			if field := &v.Fields[i]; !field.Quiet {
				item(field.Name+" = ", field.get())
			}
		}
		out.WriteString(")")
	case *starlark.List:
		out.WriteString("[")
		for element := range v.Elements() {
			item("", element)
		}
		out.WriteString("]")
	case starlark.Tuple:
		out.WriteString("(")
		for _, element := range v {
			item("", element)
		}
		if len(v) == 1 {
			out.WriteString(",")
		}
		out.WriteString(")")
	case *starlark.Dict:
		out.WriteString("{")
		for key, value := range v.Entries() {
			item(key.String()+": ", value)
		}
		out.WriteString("}")
	default:
		out.WriteString(v.String())
	}
}

// Str is Starlark's str: a string as it is, anything else as it is written.
func Str(v starlark.Value) string {
	if text, ok := starlark.AsString(v); ok {
		return text
	}
	return v.String()
}

// Optional returns text, or None if it is empty.
func Optional(text string) starlark.Value {
	if text == "" {
		return starlark.None
	}
	return starlark.String(text)
}
