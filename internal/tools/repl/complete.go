package repl

import (
	"regexp"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// lastWord is the start of a name, and before it any chain of fields and literal indexes. It has no
// calls, so evaluating it does nothing.
var lastWord = regexp.MustCompile(`(?:^|[^\w.])(?:([A-Za-z_]\w*(?:\.\w+|\[-?\d+\]|\["[^"]*"\]|\['[^']*'\])*)\.)?(\w*)$`)

// complete returns the words that can stand at the end of what has been typed, and what comes before them.
func complete(typed string, globals starlark.StringDict) (head string, words []string) {
	if strings.TrimSpace(typed) == "" {
		return typed, []string{"    "}
	}
	match := lastWord.FindStringSubmatch(typed)
	if match == nil {
		return typed, nil
	}
	chain, start := match[1], match[2]
	thread := &starlark.Thread{}
	if chain == "" {
		words = slices.Concat(globals.Keys(), starlark.Universe.Keys())
	} else if value, err := starlark.EvalOptions(new(syntax.FileOptions), thread, "", chain, globals); err == nil {
		if fields, ok := value.(starlark.HasAttrs); ok {
			words = slices.Clone(fields.AttrNames())
		}
	}
	words = slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, start) })
	slices.Sort(words)
	return strings.TrimSuffix(typed, start), slices.Compact(words)
}
