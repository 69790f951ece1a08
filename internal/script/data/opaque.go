package data

import (
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// An Opaque value stands for the result of a call that a preview has not made. A script can keep it and pass it on.
// Whatever else it does with it calls Need.
//
// That includes to ask for its type, which Starlark does to compare it with a value of another, and for the message of
// each operation that a value does not support. So no code can mistake it for a value that it knows.
type Opaque struct {
	// Known are the attributes that do not depend on the call's outcome.
	Known starlark.StringDict
	// IsTrue says that any result of the call would be true.
	IsTrue bool
	// Source is for the builtins that take it as an argument.
	Source any
	// Need stops the script, and returns only if that has ended. part is such as ".stdout", or empty for the whole.
	Need func(part string)
	// IsShown reports whether text that is being made now is only for people to read.
	IsShown func() bool
}

var (
	_ starlark.HasAttrs   = (*Opaque)(nil)
	_ starlark.Comparable = (*Opaque)(nil)
)

// NotKnown is how an Opaque value is shown to people.
const NotKnown = "<not known in a preview>"

// String implements [starlark.Value].
func (o *Opaque) String() string {
	if !o.IsShown() {
		o.Need("")
	}
	return NotKnown
}

// Type implements [starlark.Value].
func (o *Opaque) Type() string {
	o.Need("")
	return "opaque"
}

// Freeze implements [starlark.Value].
func (*Opaque) Freeze() {}

// Truth implements [starlark.Value].
func (o *Opaque) Truth() starlark.Bool {
	if !o.IsTrue {
		o.Need("")
	}
	return true
}

// Hash implements [starlark.Value].
func (o *Opaque) Hash() (uint32, error) {
	o.Need("")
	return 0, nil
}

// CompareSameType implements [starlark.Comparable].
func (o *Opaque) CompareSameType(syntax.Token, starlark.Value, int) (bool, error) {
	o.Need("")
	return false, nil
}

// Attr implements [starlark.HasAttrs].
func (o *Opaque) Attr(name string) (starlark.Value, error) {
	if !o.Known.Has(name) {
		o.Need("." + name)
	}
	return o.Known[name], nil
}

// AttrNames implements [starlark.HasAttrs].
func (o *Opaque) AttrNames() []string {
	o.Need("")
	return nil
}
