package repl

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/kstar-run/kstar/internal/tools/editor"
)

// lastField is the start of a field's name, after a chain of fields and literal indexes. It has no
// calls, so evaluating it does nothing.
var lastField = regexp.MustCompile(`(?:^|[^\w.])([A-Za-z_]\w*(?:\.\w+|\[-?\d+\]|\["[^"]*"\]|\['[^']*'\])*)\.(\w*)$`)

// complete asks a value that exists for its fields, and goes by the declared types for all else.
func (p *Prompt) complete(begun, line string) (head string, words []string) {
	if strings.TrimSpace(line) == "" {
		return line, []string{"    "}
	}
	globals := p.Console.Globals()
	if match := lastField.FindStringSubmatch(line); match != nil {
		value, _ := starlark.EvalOptions(new(syntax.FileOptions), &starlark.Thread{}, "", match[1], globals)
		if fields, ok := value.(starlark.HasAttrs); ok {
			words = slices.Compact(slices.Sorted(slices.Values(fields.AttrNames())))
			return strings.TrimSuffix(line, match[2]),
				slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, match[2]) })
		}
	}
	script := editor.Script{Runtime: p.Runtime, Path: "<input>", Text: begun + line, Earlier: maps.Clone(globals)}
	for _, module := range p.Runtime.Modules() { // whose declarations say more than their values
		delete(script.Earlier, module.Name)
	}
	maps.DeleteFunc(script.Earlier,
		func(_ string, v starlark.Value) bool { return v.Type() == "builtin_function_or_method" })
	start, found := script.Complete(len(script.Text))
	for _, word := range found {
		words = append(words, word.Text)
	}
	return line[:start-len(begun)], words
}
