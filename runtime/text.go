package runtime

import (
	"encoding/base64"
	"regexp"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/internal/script/dialect"
)

func textModule() Module {
	return Module{Name: "text", Doc: "Makes text for people, and for shells.", Builtins: []Builtin{
		{
			Name: "format", Returns: "string", Params: "template: string, *args, **kwargs",
			Doc: "As a string's `.format`, with Python's `[[fill]align][sign][0][width][,][.precision][type]` after a colon: " +
				"`text.format(\"{:<20} {:6.1%}\", name, share)`. The types are `s`, `d`, `x`, `f`, `e` and `%`.",
			Fn: func(call *Call) (starlark.Value, error) {
				var template string
				if err := call.Unpack("template", &template); err != nil {
					return nil, err
				}
				text, err := dialect.Format(template, call.args, call.kwargs)
				return starlark.String(text), err
			},
		},
		{
			Name: "table", Returns: "string", Params: "rows: list",
			Doc: "Returns a list of dicts or Statuses as the table that `main`'s " +
				"result would be, with no newline at its end.",
			Fn: func(call *Call) (starlark.Value, error) {
				var rows *starlark.List
				if err := call.Unpack("rows", &rows); err != nil {
					return nil, err
				}
				table, err := data.EncodeText(rows)
				return starlark.String(strings.TrimSuffix(string(table), "\n")), err
			},
		},
		{
			Name: "quote", Returns: "string", Params: "word: string",
			Doc: "Returns text as one word for `sh`, whatever is in it. A command that is a list needs no quoting.",
			Fn: func(call *Call) (starlark.Value, error) {
				var word string
				if err := call.Unpack("word", &word); err != nil || plainWord.MatchString(word) {
					return starlark.String(word), err
				}
				return starlark.String("'" + strings.ReplaceAll(word, "'", `'\''`) + "'"), nil
			},
		},
	}}
}

var plainWord = regexp.MustCompile(`^[\w@%+:,./-]+$`)

func base64Module() Module {
	return Module{Name: "base64", Doc: "The standard alphabet, as in a Secret.", Builtins: []Builtin{
		{
			Name: "encode", Returns: "string", Params: "data: string | bytes",
			Doc: "Returns a string or bytes as base64, on one line.",
			Fn: func(call *Call) (starlark.Value, error) {
				var text data.Text
				err := call.Unpack("data", &text)
				encoded := base64.StdEncoding.EncodeToString([]byte(text))
				call.run.secrets.NoteEncoded(string(text), encoded)
				return starlark.String(encoded), err
			},
		},
		{
			Name: "decode", Returns: "string | bytes", Params: "text: string | bytes, *, binary=False",
			Doc: "Returns a string, or with `binary` bytes. Line " +
				"ends are ignored, and anything else that is not base64 is `invalid`.",
			Fn: func(call *Call) (starlark.Value, error) {
				var text data.Text
				var binary bool
				if err := call.Unpack("text", &text, "binary", &binary); err != nil {
					return nil, err
				}
				switch decoded, err := base64.StdEncoding.DecodeString(string(text)); {
				case err != nil:
					return nil, fault.New(fault.Invalid, "%w", err)
				case binary:
					return starlark.Bytes(decoded), nil
				default:
					return starlark.String(decoded), nil
				}
			},
		},
	}}
}
