package runtime

import (
	"regexp"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/script/dialect"
)

func textModule() Module {
	return Module{Name: "text", Doc: "Makes text for people, and for shells.", Builtins: []Builtin{
		{
			Name: "format", Returns: "string", Params: "template: string, *args, **kwargs",
			Doc: "As a string's `.format`, with Python's `[[fill]align][sign][0][width][,][.precision][type]` after a colon: " +
				"`text.format(\"{:<20} {:6.1%}\", name, share)`. The types are `s`, `d`, `x`, `f`, `e` and `%`.",
			Fn: withArgument("template", func(call *Call, template string) (starlark.Value, error) {
				text, err := dialect.Format(template, call.bound.Args, call.bound.Kwargs)
				return starlark.String(text), err
			}),
		},
		{
			Name: "table", Returns: "string", Params: "rows: list",
			Doc: "Returns a list of dicts or Statuses as the table that `main`'s " +
				"result would be, with no newline at its end.",
			Fn: withArgument("rows", func(_ *Call, rows *starlark.List) (starlark.Value, error) {
				table, err := data.EncodeText(rows)
				return starlark.String(strings.TrimSuffix(string(table), "\n")), err
			}),
		},
		{
			Name: "quote", Returns: "string", Params: "word: string",
			Doc: "Returns text as one word for `sh`, whatever is in it. A command that is a list needs no quoting.",
			Fn: withArgument("word", func(_ *Call, word string) (starlark.Value, error) {
				if plainWord.MatchString(word) {
					return starlark.String(word), nil
				}
				return starlark.String("'" + strings.ReplaceAll(word, "'", `'\''`) + "'"), nil
			}),
		},
	}}
}

var plainWord = regexp.MustCompile(`^[\w@%+:,./-]+$`)
