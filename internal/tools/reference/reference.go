// Package reference writes the builtins' manual from their declarations.
package reference

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kstar-run/kstar/internal/script/typing"
	"github.com/kstar-run/kstar/runtime"
)

// Markdown returns the reference for modules.
func Markdown(modules []runtime.Module) string {
	modules = withGlobalsJoined(modules)
	var out strings.Builder
	out.WriteString("<!-- Generated from the declarations by `make docs`. -->\n\n# Builtins\n\n" +
		"[Writing scripts](scripts.md) explains targets, selectors, durations, objects and errors, " +
		"and `namespace`, `context` and `timeout`.\n\n")
	for _, module := range modules {
		fmt.Fprintf(&out, "- [%s](#%[1]s)\n", title(module))
	}
	out.WriteString("- [types](#types)\n")
	for _, module := range modules {
		fmt.Fprintf(&out, "\n## %s\n\n%s\n", title(module), module.Doc)
		for _, entry := range Entries(module) {
			fmt.Fprintf(&out, "\n### %s\n\n```python\n%s\n```\n\n%s\n", entry.Name, entry.Signature(), entry.Doc)
		}
	}
	return out.String() + "\n## types\n\n" + typesDoc(modules)
}

// typesDoc describes the types that the signatures name.
func typesDoc(modules []runtime.Module) string {
	var out strings.Builder
	out.WriteString("`T` and `U` stand for what the arguments of a call make them, such as the kind that was asked for. " +
		"A parameter with no type has the one of its own name, or else that of its default. " +
		"An `object` of a built-in kind, such as `core.v1.Pod`, has the " +
		"fields of the API.\n\n```text\n")
	world := typing.NewWorld(modules)
	for _, module := range modules {
		for _, t := range module.Types {
			out.WriteString(describe(world.Describe(t.Name), t.Methods))
		}
	}
	return out.String() + "```\n"
}

func describe(t *typing.Declaration, methods []runtime.Builtin) string {
	if t.Is != "" {
		return t.Name + " = " + t.Is + "\n"
	}
	lines := []string{"", t.Name}
	if t.Yields != "" {
		lines[1] += ", which yields " + t.Yields
	}
	for _, field := range t.Fields {
		if strings.Contains(field.Type, `" | string`) { // its usual values would only be noise
			field.Type = field.Type[strings.LastIndex(field.Type, "string"):]
		}
		lines = append(lines, "  ."+field.Name+": "+field.Type)
	}
	for _, method := range methods {
		lines = append(lines, Entry{Name: "  ." + method.Name, Params: method.Params, Returns: method.Returns}.Signature())
	}
	return strings.Join(lines, "\n") + "\n"
}

// withGlobalsJoined makes one module of all that have no name, in the place of the first that has a Doc.
func withGlobalsJoined(modules []runtime.Module) (joined []runtime.Module) {
	var more []runtime.Builtin
	for _, module := range modules {
		if module.Name == "" && module.Doc == "" {
			more = append(more, module.Builtins...)
		} else {
			joined = append(joined, module)
		}
	}
	at := slices.IndexFunc(joined, func(module runtime.Module) bool { return module.Name == "" })
	if at < 0 {
		return modules
	}
	joined[at].Builtins = slices.Concat(joined[at].Builtins, more)
	return joined
}

func title(module runtime.Module) string { return cmp.Or(module.Name, "globals") }

// An Entry is one function of a module.
type Entry struct {
	// Name has its module's before it. In a library that is the file's: node.drain.
	Name, Params, Returns, Doc string
}

// Entries returns the builtins of a module, or the public functions of a library.
func Entries(module runtime.Module) (entries []Entry) {
	for _, builtin := range module.Builtins {
		entries = append(entries, Entry{
			Name: strings.TrimPrefix(module.Name+"."+builtin.Name, "."), Params: builtin.Params, Returns: builtin.Returns,
			Doc: strings.TrimSpace(builtin.Doc),
		})
	}
	for _, file := range filesOf(module) {
		entries = append(entries, file.entries...)
	}
	return entries
}

// Signature wraps a long list of parameters, and leaves out the types that say nothing.
func (e Entry) Signature() string {
	const width = 100
	text, lineStart := e.Name+"(", 0
	for i, param := range typing.ParseParams(e.Params) {
		if param.Type == param.Name {
			param.Type = ""
		}
		if i > 0 {
			text += ", "
		}
		if i > 0 && len(text)-lineStart+len(param.String()) > width {
			text = strings.TrimSuffix(text, " ") + "\n"
			lineStart = len(text)
			text += strings.Repeat(" ", len(e.Name)+1)
		}
		text += param.String()
	}
	if e.Returns != "" && e.Returns != "None" {
		return text + ") -> " + e.Returns
	}
	return text + ")"
}
