// Package reference writes the builtins' manual from their declarations.
package reference

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kstar-run/kstar/runtime"
)

// Markdown returns the reference for modules.
func Markdown(modules []runtime.Module) string {
	var out strings.Builder
	out.WriteString("<!-- Generated from the declarations by `make docs`. -->\n\n# Builtins\n\n" +
		"[Writing scripts](scripts.md) explains targets, selectors, durations, objects and errors, " +
		"and `namespace`, `context` and `timeout`.\n\n")
	for _, module := range modules {
		fmt.Fprintf(&out, "- [%s](#%[1]s)\n", title(module))
	}
	for _, module := range modules {
		fmt.Fprintf(&out, "\n## %s\n\n%s\n", title(module), module.Doc)
		for _, builtin := range module.Builtins {
			name := strings.TrimPrefix(module.Name+"."+builtin.Name, ".")
			fmt.Fprintf(&out, "\n### %s\n\n```python\n%s\n```\n\n%s\n", name, signature(name, builtin.Params), strings.TrimSpace(builtin.Doc))
		}
	}
	return out.String()
}

func title(module runtime.Module) string { return cmp.Or(module.Name, "globals") }

// signature wraps a long list of parameters.
func signature(name, params string) string {
	const width = 100
	text, lineStart := name+"(", 0
	for param := range strings.SplitAfterSeq(params, ", ") {
		if len(text)-lineStart+len(param) > width {
			text = strings.TrimSuffix(text, " ") + "\n"
			lineStart = len(text)
			text += strings.Repeat(" ", len(name)+1)
		}
		text += param
	}
	return text + ")"
}
