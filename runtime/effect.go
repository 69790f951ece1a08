package runtime

import (
	"context"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run/secret"
	"github.com/kstar-run/kstar/internal/script/data"
)

// An Effect says how far a [Builtin] reaches beyond the script.
//
// One that reaches anything is refused an argument in which a secret has been formatted, as the text <secret> would be
// taken for it. One that declares that it changes nothing fails if it tries a change through package core.
type Effect int

const (
	// Computes means that it reaches nothing.
	Computes Effect = iota + 1
	// Reads means that it looks at a cluster or at this machine, and changes neither.
	Reads
	// Changes means that it may change a cluster or this machine. If a guard rail refuses one of its requests, even a
	// read, the audit log has that.
	Changes
	// Publishes is Changes for what people may read, such as a file or a message. As that may be meant to show
	// <secret>, it gets a warning and is not refused.
	Publishes
)

// invoke calls the builtin's function as its declared effect requires.
func (c *Call) invoke(builtin Builtin) (starlark.Value, error) {
	if err := c.checkFormattedSecrets(); err != nil {
		return nil, err
	}
	t, fn, mayChange := c.run.current, builtin.Fn, c.effect == Changes || c.effect == Publishes
	if mayChange {
		if err := t.refreshRecord(); err != nil {
			return nil, err
		}
	}
	if mayChange && !builtin.UsesOnlyCore {
		fn = asOneChange(fn)
	}
	value, err := fn(c)
	if err != nil && mayChange {
		action := c.name[strings.LastIndexByte(c.name, '.')+1:]
		return nil, effect.LogRefusal(t.atSite(), &effect.Effect{Name: action}, err)
	}
	return value, err
}

// asOneChange returns fn under the run's lock, for a host's builtin whose changes the gate does not see.
func asOneChange(fn builtinFn) builtinFn {
	return func(c *Call) (value starlark.Value, err error) {
		t, change := c.run.current, &effect.Effect{Name: c.name, Reach: effect.Outside}
		invoke := func(context.Context) (err error) {
			value, err = fn(c)
			return err
		}
		if !c.run.journal.IsLocked() { // then nothing waits
			err = c.run.journal.Guard(t.ctx, change, invoke)
			return value, err
		}
		err = Block(c, "", func(ctx context.Context) error {
			return c.run.journal.Guard(ctx, change, func(ctx context.Context) error {
				t.lock()
				defer t.unlock()
				return invoke(ctx)
			})
		})
		return value, err
	}
}

// reader returns the builtin's name, if it has declared that it changes nothing.
func (c *Call) reader() string {
	if c.effect == Computes || c.effect == Reads {
		return c.name
	}
	return ""
}

const formattingHint = `%, .format and str turn a secret into that text: ` +
	`join it with +, as in "password=" + secret, or use its .reveal()`

// checkFormattedSecrets looks for the placeholder of a secret in the arguments of a builtin that sends them away.
func (c *Call) checkFormattedSecrets() error {
	if c.effect == 0 || c.effect == Computes || !c.run.secrets.AnyFormatted() {
		return nil
	}
	search := placeholderSearch{secrets: &c.run.secrets, seen: map[starlark.Value]bool{}}
	for i, value := range c.bound.Values {
		switch param := c.signature.Params[i].Name; {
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
		if !s.seen[v] {
			s.seen[v] = true
			parts, _ = data.Collect(v) // one that is too long is refused later
		}
	case *starlark.Dict:
		if !s.seen[v] {
			s.seen[v] = true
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
