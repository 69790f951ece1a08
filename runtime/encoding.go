package runtime

import (
	"encoding/base64"
	"fmt"
	"strings"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
)

func jsonModule() Module {
	return Module{
		Name: "json",
		Doc: "Keys keep their order. Bytes encode as base64, times as RFC 3339 and durations as seconds; in a " +
			"string, bytes that are not UTF-8 become U+FFFD. Text that does not decode, or has a key twice, is `invalid`.",
		Builtins: []Builtin{
			{
				Name: "encode", Returns: "string", Params: "value: any, *, indent=0", Fn: encodeJSON,
				Doc: "Returns JSON, on one line unless `indent` gives the spaces for each level.",
			},
			{Name: "decode", Returns: "any", Params: "text: string | bytes", Fn: decoder(data.DecodeJSON),
				Doc: "Returns the value in JSON text or bytes."},
		},
	}
}

func encodeJSON(call *Call) (starlark.Value, error) {
	const maxIndent = 16
	var value starlark.Value
	var indent int
	if err := call.Unpack("value", &value, "indent", &indent); err != nil {
		return nil, err
	}
	if indent < 0 || indent > maxIndent {
		return nil, fmt.Errorf("indent: got %d, want 0 to %d", indent, maxIndent)
	}
	encoded, err := data.EncodeJSON(value, strings.Repeat(" ", indent))
	return starlark.String(encoded), err
}

func yamlModule() Module {
	return Module{
		Name: "yaml",
		Doc:  "As `json`. `yes`, `on` and dates decode as strings, and `0644` as an octal number.",
		Builtins: []Builtin{
			{
				Name: "encode", Returns: "string", Params: "value: any", Doc: "Returns one YAML document.",
				Fn: withArgument("value", func(_ *Call, value starlark.Value) (starlark.Value, error) {
					encoded, err := data.EncodeYAML(value)
					return starlark.String(encoded), err
				}),
			},
			{
				Name: "decode", Returns: "any", Params: "text: string | bytes", Fn: decoder(decodeOneYAML),
				Doc: "Returns the one document in the text, or `None` if it has none. More than one is `invalid`.",
			},
			{
				Name: "decode_all", Returns: "list", Params: "text: string | bytes",
				Doc: "Returns a list of the documents in the text, less the empty ones.",
				Fn: decoder(func(text string) (starlark.Value, error) {
					documents, err := data.DecodeYAML(text)
					return starlark.NewList(documents), err
				}),
			},
		},
	}
}

func decodeOneYAML(text string) (starlark.Value, error) {
	switch documents, err := data.DecodeYAML(text); {
	case err != nil || len(documents) == 0:
		return nil, err
	case len(documents) > 1:
		return nil, fault.New(fault.Invalid, "the text has %d documents", len(documents)).WithHint("use yaml.decode_all")
	default:
		return documents[0], nil
	}
}

func decoder(decode func(string) (starlark.Value, error)) builtinFn {
	return withArgument("text", func(_ *Call, text data.Text) (starlark.Value, error) { return decode(string(text)) })
}

func base64Module() Module {
	return Module{Name: "base64", Doc: "The standard alphabet, as in a Secret.", Builtins: []Builtin{
		{
			Name: "encode", Returns: "string", Params: "data: string | bytes",
			Doc: "Returns a string or bytes as base64, on one line.",
			Fn: withArgument("data", func(call *Call, text data.Text) (starlark.Value, error) {
				encoded := base64.StdEncoding.EncodeToString([]byte(text))
				call.run.secrets.NoteEncoded(string(text), encoded)
				return starlark.String(encoded), nil
			}),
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
