package builtins

import (
	"fmt"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
)

// word returns the text of one argument or variable. An int is as good as its digits, but
// None or True would be a script's slip.
func word(v starlark.Value) (string, error) {
	switch v := v.(type) {
	case starlark.String, starlark.Int:
		return data.Str(v), nil
	}
	failure := fault.New(fault.Mistake, "got %s, want string or int", v.Type())
	if _, secret := v.(data.Secret); secret {
		return "", failure.WithHint("here it would be in a URL or a pod's spec: give it as stdin or env of " +
			"pod.exec, in a pod.debug_session if need be")
	}
	return "", failure
}

// revealed returns the text of a secret, and any other value as it is.
func revealed(v starlark.Value) starlark.Value {
	if secret, ok := v.(data.Secret); ok {
		return starlark.String(secret.Reveal())
	}
	return v
}

// A contentArg is a string, bytes or a secret, for a receiver that may have a secret.
type contentArg string

func (c *contentArg) Unpack(v starlark.Value) error { return (*data.Text)(c).Unpack(revealed(v)) }

// A wordsArg is a list or tuple of words.
type wordsArg []string

func (w *wordsArg) Unpack(v starlark.Value) error {
	switch v.(type) {
	case *starlark.List, starlark.Tuple:
	default:
		return fmt.Errorf("got %s, want list", v.Type())
	}
	list, _ := v.(starlark.Indexable)
	for i := range list.Len() {
		text, err := word(list.Index(i))
		if err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
		*w = append(*w, text)
	}
	return nil
}

// A commandArg is argv, or a script for sh.
type commandArg struct {
	argv   wordsArg
	script string
}

func (c *commandArg) Unpack(v starlark.Value) error {
	switch v := v.(type) {
	case starlark.String:
		c.script = string(v)
	case *starlark.List, starlark.Tuple:
		if err := c.argv.Unpack(v); err != nil {
			return err
		}
	default:
		return fmt.Errorf("got %s, want list or string", v.Type())
	}
	if len(c.argv) == 0 && c.script == "" {
		return fault.New(fault.Invalid, "it is empty")
	}
	return nil
}

// An envArg is a dict of variables or headers.
type envArg struct {
	to *map[string]string
	// takesSecrets is set if the values reach only their receiver.
	takesSecrets bool
}

func (e envArg) Unpack(v starlark.Value) error {
	mapping, ok := v.(starlark.IterableMapping)
	if !ok {
		return fmt.Errorf("got %s, want dict", v.Type())
	}
	*e.to = map[string]string{}
	for _, item := range mapping.Items() {
		name, ok := item[0].(starlark.String)
		if !ok {
			return fmt.Errorf("got a key of type %s, want string", item[0].Type())
		}
		if e.takesSecrets {
			item[1] = revealed(item[1])
		}
		value, err := word(item[1])
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		(*e.to)[string(name)] = value
	}
	return nil
}
