package runtime

import (
	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run/secret"
	"github.com/kstar-run/kstar/internal/script/data"
)

const formattingHint = `%, .format and str turn a secret into that text: ` +
	`join it with +, as in "password=" + secret, or use its .reveal()`

// checkFormattedSecrets looks for the placeholder of a secret in the arguments of a builtin that sends them away.
func (c *Call) checkFormattedSecrets() error {
	if c.effect == 0 || c.effect == Computes || !c.run.secrets.AnyFormatted() {
		return nil
	}
	search := placeholderSearch{secrets: &c.run.secrets, seen: map[starlark.Value]bool{}}
	for param, value := range c.given() {
		switch {
		case !search.finds(value, 0):
		case c.effect == Publishes:
			c.Logger().WarnContext(c.Context(), c.name+": "+param+" has the text "+secret.Placeholder+"; "+formattingHint)
			return nil
		default:
			return fault.New(fault.Invalid, "%s has the text %s, and this run has formatted a secret",
				param, secret.Placeholder).WithHint("%s", formattingHint)
		}
	}
	return nil
}

type placeholderSearch struct {
	secrets *secret.Set
	seen    map[starlark.Value]bool // lists and dicts, which may hold themselves
}

func (s placeholderSearch) finds(v starlark.Value, depth int) bool {
	var parts []starlark.Value
	switch v := v.(type) {
	case data.Secret:
		return s.secrets.HasPlaceholder(v.Reveal())
	case starlark.String:
		return s.secrets.HasPlaceholder(string(v))
	case starlark.Bytes:
		return s.secrets.HasPlaceholder(string(v))
	case starlark.Tuple:
		parts = v
	case *data.Record:
		for _, field := range v.Fields {
			if v.TypeName == "struct" { // any other is kstar's own
				parts = append(parts, field.Value)
			}
		}
	case *starlark.List:
		if s.isNew(v) {
			parts, _ = data.Collect(v) // one that is too long is refused later
		}
	case *starlark.Dict:
		if s.isNew(v) {
			for _, item := range v.Items() {
				parts = append(parts, item...)
			}
		}
	}
	for _, part := range parts {
		if depth < data.MaxDepth && s.finds(part, depth+1) {
			return true
		}
	}
	return false
}

func (s placeholderSearch) isNew(container starlark.Value) bool {
	seen := s.seen[container]
	s.seen[container] = true
	return !seen
}
