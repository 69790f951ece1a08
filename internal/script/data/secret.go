package data

import (
	"errors"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/run/secret"
)

// A Secret is text that is never shown. Only the parameters that keep it out of URLs and logs take one.
type Secret struct {
	text *string // a pointer, so that Go's %v does not show it either
	run  *secret.Set
}

// NewSecret hides text.
func NewSecret(text string) Secret { return Secret{text: &text} }

// Of returns it as a secret of a run, which is told when it is formatted.
func (s Secret) Of(run *secret.Set) Secret { return Secret{text: s.text, run: run} }

// Reveal returns the text.
func (s Secret) Reveal() string { return *s.text }

// String returns a placeholder, and tells the run so: this is all that kstar sees of % and .format.
func (s Secret) String() string {
	if s.run != nil {
		s.run.NoteFormatted()
	}
	return secret.Placeholder
}

// Type implements [starlark.Value].
func (s Secret) Type() string { return "secret" }

// Freeze implements [starlark.Value].
func (s Secret) Freeze() {}

// Truth implements [starlark.Value].
func (s Secret) Truth() starlark.Bool { return *s.text != "" }

// Hash implements [starlark.Value].
func (s Secret) Hash() (uint32, error) { return 0, errors.New("unhashable type: secret") }

// CompareSameType implements [starlark.Comparable], by the texts.
func (s Secret) CompareSameType(op syntax.Token, y starlark.Value, depth int) (bool, error) {
	other, _ := y.(Secret)
	return starlark.CompareDepth(op, starlark.String(*s.text), starlark.String(*other.text), depth)
}

// Binary implements [starlark.HasBinary]: a secret that is joined to text is a secret.
func (s Secret) Binary(op syntax.Token, y starlark.Value, side starlark.Side) (starlark.Value, error) {
	other, ok := starlark.AsString(y)
	if hidden, isSecret := y.(Secret); isSecret {
		other, ok = *hidden.text, true
	}
	switch {
	case op != syntax.PLUS || !ok:
		return nil, nil // the interpreter words the error
	case side == starlark.Left:
		return NewSecret(*s.text + other).Of(s.run), nil
	}
	return NewSecret(other + *s.text).Of(s.run), nil
}

// AttrNames implements [starlark.HasAttrs].
func (s Secret) AttrNames() []string { return []string{"reveal"} }

// Attr implements [starlark.HasAttrs].
func (s Secret) Attr(name string) (starlark.Value, error) {
	if name != "reveal" {
		return nil, NoSuchField(s.Type(), name, s.AttrNames())
	}
	return starlark.NewBuiltin(name, func(
		_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple,
	) (starlark.Value, error) {
		return starlark.String(*s.text), starlark.UnpackArgs(name, args, kwargs)
	}), nil
}
