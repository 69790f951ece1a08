package data

import (
	"encoding/json"

	"go.starlark.net/starlark"
)

// A LooseBool is an unquoted yes, no, on, off, y or n in a manifest. kubectl reads YAML 1.1, in which it is
// a boolean; in YAML 1.2 it is a string. The field that it is for decides.
type LooseBool struct {
	starlark.Value // its text
	Bool           bool
}

var looseBools = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

// Exact returns v as the Go values that JSON decodes to, for data that is to be stored. Unlike [EncodeJSON] it
// changes nothing: strings need not be UTF-8, and bytes and a [LooseBool] stay what they are.
func Exact(v starlark.Value) (any, error) {
	tree, err := reducer{exact: true}.reduce(v, 0)
	return toGo(tree), err
}

func toGo(tree any) any {
	switch tree := tree.(type) {
	case starlark.NoneType:
		return nil
	case starlark.Bool:
		return bool(tree)
	case starlark.Float:
		return float64(tree)
	case starlark.Int:
		if n, fits := tree.Int64(); fits {
			return n
		}
		return json.Number(tree.String())
	case []any:
		for i, item := range tree {
			tree[i] = toGo(item)
		}
	case []entry:
		fields := make(map[string]any, len(tree))
		for _, entry := range tree {
			fields[entry.key] = toGo(entry.value)
		}
		return fields
	}
	return tree
}
