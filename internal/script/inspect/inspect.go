// Package inspect lets kstar's own tools see what a runtime knows of a script's types, which is not for hosts to rely
// on.
package inspect

import (
	"io/fs"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/script/typing"
)

// A Runtime is the side of a runtime that the tools use.
type Runtime interface {
	// World returns a new one, with the runtime's declarations.
	World() *typing.World
	// Analyze returns a script with the type of each expression, or nil if it does not parse. It runs nothing.
	// open gives the files that it loads, and earlier are the variables that it has at a prompt.
	Analyze(path, text string, open func(path string) (fs.File, error), earlier starlark.StringDict) *typing.File
}

// Of takes a *runtime.Runtime. Package runtime sets it, as it cannot export the types that this needs.
var Of func(rt any) Runtime
