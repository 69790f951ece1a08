package builtins

import (
	"fmt"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
)

// A wordArg is one argument or variable. An int is as good as its digits, but None or True would be a script's slip.
type wordArg string

func (w *wordArg) Unpack(v starlark.Value) error {
	switch v.(type) {
	case starlark.String, starlark.Int:
		*w = wordArg(data.Str(v))
		return nil
	case data.Secret:
		return fault.New(fault.Mistake, "got secret, want string or int").
			WithHint("here it would be in a URL or a pod's spec: give it as stdin or env of pod.exec, " +
				"in a pod.debug_session if need be")
	}
	return fault.New(fault.Mistake, "got %s, want string or int", v.Type())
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

func (c *contentArg) Unpack(v starlark.Value) error {
	if isPassedOn(v) {
		return nil
	}
	return (*data.Text)(c).Unpack(revealed(v))
}

// A wordsArg is a list or tuple of words.
type wordsArg []string

func (w *wordsArg) Unpack(v starlark.Value) error {
	if v.Type() != "list" && v.Type() != "tuple" {
		return fmt.Errorf("got %s, want list", v.Type())
	}
	list, _ := v.(starlark.Indexable)
	for i := range list.Len() {
		var word wordArg
		if err := word.Unpack(list.Index(i)); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
		*w = append(*w, string(word))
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

// A secretWordArg is a word or a secret, for a variable or a header that reaches only its receiver.
type secretWordArg string

func (w *secretWordArg) Unpack(v starlark.Value) error { return (*wordArg)(w).Unpack(revealed(v)) }

// plainStrings converts a dict of variables or headers.
func plainStrings[W ~string](words map[string]W) map[string]string {
	texts := make(map[string]string, len(words))
	for name, word := range words {
		texts[name] = string(word)
	}
	return texts
}
