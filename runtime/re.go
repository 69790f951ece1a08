package runtime

import (
	"cmp"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
)

func reModule() Module {
	finder := func(name, before, after, doc string) Builtin {
		return Builtin{Name: name, Params: "pattern: string, string: string", Returns: "match | None", Doc: doc,
			Fn: func(call *Call) (starlark.Value, error) {
				matches, _, err := findMatches(call, before, after, 1)
				if len(matches) == 0 {
					return nil, err
				}
				return matches[0], nil
			}}
	}
	return Module{
		Name: "re",
		Doc: "Python's functions, on [RE2's syntax](https://pkg.go.dev/regexp/syntax): there is no lookaround and " +
			"no backreference, `\\d` and `\\w` are ASCII, and flags go in the pattern, as in `(?im)`. Positions " +
			"count bytes, and an empty match right after another is left out. A match has `.group(*groups)`, " +
			"`.groups()`, `.groupdict()`, `.start(group=0)` and `.end(group=0)`. A bad pattern is `invalid`.",
		Types: []Type{{Name: "match", Sample: &match{}, Methods: matchMethods()}},
		Builtins: []Builtin{
			finder("search", "", "", "Returns the first match, or `None`."),
			finder("match", `\A`, "", "Returns the match at the start, or `None`."),
			finder("fullmatch", `\A`, `\z`, "Returns the match of all of the string, or `None`."),
			{
				Name: "findall", Returns: "list", Params: "pattern: string, string: string",
				Fn: findAll, Doc: "Returns the text of each match, or of its one group, or a tuple of its groups.",
			},
			{
				Name: "sub", Returns: "string",
				Params: "pattern: string, repl: string | function[string, match], string: string, count=0", Fn: substitute,
				Doc: "Replaces the matches, or the first `count`. `repl` is text with `\\1` and `\\g<name>`, or a " +
					"function of the match.",
			},
			{
				Name: "split", Returns: "list", Params: "pattern: string, string: string, maxsplit=0",
				Fn: split, Doc: "Splits at the matches, and keeps the texts of their groups.",
			},
			{Name: "escape", Returns: "string", Params: "string: string",
				Doc: "Returns the pattern that matches just that text.",
				Fn: withArgument("string", func(_ *Call, text string) (starlark.Value, error) {
					return starlark.String(strings.ReplaceAll(regexp.QuoteMeta(text), "-", `\-`)), nil
				})},
		},
	}
}

var openRepeat = regexp.MustCompile(`[^\\]\{,\d+\}`)

type pattern struct {
	*regexp.Regexp
	hasDollar bool
}

// compilePattern remembers a run's latest patterns, as a loop uses the same ones over and over.
func (r *execution) compilePattern(before, source, after string) (pattern, error) {
	const remembered = 256
	key := [3]string{before, source, after}
	if known, ok := r.patterns[key]; ok {
		return known, nil
	}
	if openRepeat.MatchString(source) {
		return pattern{}, fault.New(fault.Invalid, "RE2 would take {,n} for text").WithHint("write {0,n}")
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	var compiled *regexp.Regexp
	if err == nil {
		compiled, err = regexp.Compile(before + "(?:" + source + ")" + after)
	}
	if err != nil {
		return pattern{}, fault.New(fault.Invalid, "%w", err).
			WithHint("the syntax is RE2's, which has no lookaround and no backreference")
	}
	if len(r.patterns)%remembered == 0 {
		r.patterns = map[[3]string]pattern{}
	}
	r.patterns[key] = pattern{Regexp: compiled, hasDollar: after == "" && hasDollar(tree)}
	return r.patterns[key], nil
}

func hasDollar(tree *syntax.Regexp) bool {
	return tree.Op == syntax.OpEndText && tree.Flags&syntax.WasDollar != 0 || slices.ContainsFunc(tree.Sub, hasDollar)
}

// findMatches returns up to limit matches, or for 0 all, and the string in which they are.
func findMatches(call *Call, before, after string, limit int) (matches []*match, text string, err error) {
	var source string
	if err := call.Unpack("pattern", &source, "string", &text); err != nil {
		return nil, "", err
	}
	p, err := call.run.compilePattern(before, source, after)
	if err != nil || limit < 0 {
		return nil, text, err
	}
	if limit == 0 {
		limit = -1
	}
	found := p.FindAllStringSubmatchIndex(text, limit)
	// In Python $ also matches before a last newline, which a command's output has.
	if line, cut := strings.CutSuffix(text, "\n"); cut && p.hasDollar {
		found = earliest(found, p.FindAllStringSubmatchIndex(line, limit), limit)
	}
	for _, spans := range found {
		matches = append(matches, &match{pattern: p.Regexp, text: text, spans: spans})
	}
	return matches, text, nil
}

// earliest merges two lists of matches into one whose matches do not overlap. Of two that start
// together, first's counts.
func earliest(first, second [][]int, limit int) (merged [][]int) {
	all := slices.Concat(first, second)
	slices.SortStableFunc(all, func(a, b []int) int { return cmp.Compare(a[0], b[0]) })
	for _, next := range all {
		if last := len(merged) - 1; len(merged) != limit &&
			(last < 0 || next[0] > merged[last][0] && next[0] >= merged[last][1] && next[1] > merged[last][1]) {
			merged = append(merged, next)
		}
	}
	return merged
}

func findAll(call *Call) (starlark.Value, error) {
	matches, _, err := findMatches(call, "", "", 0)
	items := make([]starlark.Value, len(matches))
	for i, m := range matches {
		if groups := m.groups(starlark.String("")); len(groups) > 1 {
			items[i] = groups
		} else {
			items[i] = m.group(len(groups), starlark.String(""))
		}
	}
	return starlark.NewList(items), err
}

func split(call *Call) (starlark.Value, error) {
	var limit, from int
	if err := call.Unpack("maxsplit", &limit); err != nil {
		return nil, err
	}
	matches, text, err := findMatches(call, "", "", limit)
	var items []starlark.Value
	for _, m := range matches {
		items = append(append(items, starlark.String(text[from:m.spans[0]])), m.groups(starlark.None)...)
		from = m.spans[1]
	}
	return starlark.NewList(append(items, starlark.String(text[from:]))), err
}

func substitute(call *Call) (starlark.Value, error) {
	var limit, from int
	var replacement starlark.Value
	if err := call.Unpack("count", &limit, "repl", &replacement); err != nil {
		return nil, err
	}
	matches, text, err := findMatches(call, "", "", limit)
	var out strings.Builder
	for _, m := range matches {
		replaced, err := m.replace(call.run.current, replacement)
		if err != nil {
			return nil, err
		}
		out.WriteString(text[from:m.spans[0]] + replaced)
		from = m.spans[1]
	}
	return starlark.String(out.String() + text[from:]), err
}
