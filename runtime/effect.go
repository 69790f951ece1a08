package runtime

import (
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/run"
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
func (c *Call) invoke(fn func(*Call) (starlark.Value, error)) (starlark.Value, error) {
	if err := c.checkFormattedSecrets(); err != nil {
		return nil, err
	}
	t := c.run.current
	value, err := fn(c)
	if err != nil && (c.effect == Changes || c.effect == Publishes) {
		action := c.name[strings.LastIndexByte(c.name, '.')+1:]
		ctx := run.With(t.ctx, func(r *run.Run) { r.Site = t.site() })
		return nil, effect.LogRefusal(ctx, &effect.Effect{Name: action}, err)
	}
	return value, err
}

// reader returns the builtin's name, if it has declared that it changes nothing.
func (c *Call) reader() string {
	if c.effect == Computes || c.effect == Reads {
		return c.name
	}
	return ""
}
