// Package reference writes the builtins' manual from their declarations.
package reference

import (
	"cmp"
	"fmt"
	"io/fs"
	"regexp"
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
		for _, entry := range Entries(module) {
			fmt.Fprintf(&out, "\n### %s\n\n```python\n%s\n```\n\n%s\n", entry.Name, entry.Signature(), entry.Doc)
		}
	}
	return out.String()
}

func title(module runtime.Module) string { return cmp.Or(module.Name, "globals") }

// An Entry is one function of a module.
type Entry struct {
	// Name has its module's before it. In a library that is the file's: node.drain.
	Name, Params, Doc string
}

// Entries returns the builtins of a module, or the public functions of a library.
func Entries(module runtime.Module) (entries []Entry) {
	for _, builtin := range module.Builtins {
		entries = append(entries, Entry{
			strings.TrimPrefix(module.Name+"."+builtin.Name, "."), builtin.Params, strings.TrimSpace(builtin.Doc),
		})
	}
	if module.Files == nil {
		return entries
	}
	files, _ := fs.Glob(module.Files, "*.star") // the pattern is good
	for _, file := range files {
		text, _ := fs.ReadFile(module.Files, file) // it is inside the program
		for _, def := range publicFunction.FindAllStringSubmatch(string(text), -1) {
			doc := strings.TrimSpace(strings.ReplaceAll(def[3], "\n    ", "\n"))
			entries = append(entries,
				Entry{strings.TrimSuffix(file, "star") + def[1], strings.ReplaceAll(def[2], " = ", "="), doc})
		}
	}
	return entries
}

var publicFunction = regexp.MustCompile(`(?m)^def ([a-z]\w*)\((.*)\):\n(?s:    """(.*?)""")?`)

// Signature wraps a long list of parameters.
func (e Entry) Signature() string {
	const width = 100
	text, lineStart := e.Name+"(", 0
	for param := range strings.SplitAfterSeq(e.Params, ", ") {
		if len(text)-lineStart+len(param) > width {
			text = strings.TrimSuffix(text, " ") + "\n"
			lineStart = len(text)
			text += strings.Repeat(" ", len(e.Name)+1)
		}
		text += param
	}
	return text + ")"
}
