package data

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/internal/fault"
)

// MaxDepth is how deeply data may nest when it is encoded or decoded.
const MaxDepth = 200

func tooDeep() error {
	return fault.New(fault.Limit, "the data nests more than %d deep, or contains itself", MaxDepth)
}

// maxItems is the length of the longest range that is gathered in memory. A range of any length
// costs a script nothing, and to gather it would end the process.
const maxItems = 10_000_000

// Collect returns the items of a value, or the error of [CheckLength].
func Collect(v starlark.Iterable) ([]starlark.Value, error) {
	if err := CheckLength(v); err != nil {
		return nil, err
	}
	return slices.AppendSeq(make([]starlark.Value, 0, max(starlark.Len(v), 0)), starlark.Elements(v)), nil
}

// CheckLength refuses a range that is too long to be collected. Any other value is in memory already.
func CheckLength(v starlark.Value) error {
	if v.Type() == "range" && starlark.Len(v) > maxItems {
		return fault.New(fault.Limit, "the range has more than 10 million items").
			WithHint("a for loop takes a range of any length")
	}
	return nil
}

// An entry is one member of a plain mapping.
type entry struct {
	key   string
	value any
}

// A reducer turns values into what both JSON and YAML have: None, Bool, Int, Float, string, []any and []entry.
type reducer struct {
	// exact keeps text that is not UTF-8, and adds []byte and LooseBool to those types.
	exact bool
}

func (r reducer) text(s string) string {
	if r.exact {
		return s
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

func (r reducer) reduce(v starlark.Value, depth int) (any, error) {
	if depth > MaxDepth {
		return nil, tooDeep()
	}
	switch v := v.(type) {
	case starlark.NoneType, starlark.Bool, starlark.Int, LooseBool:
		return v, nil
	case starlark.Float:
		if math.IsInf(float64(v), 0) || math.IsNaN(float64(v)) {
			return nil, fault.New(fault.Invalid, "cannot encode the float %s", v)
		}
		return v, nil
	case starlark.String:
		return r.text(string(v)), nil
	case starlark.Bytes:
		if r.exact {
			return []byte(v), nil
		}
		return base64.StdEncoding.EncodeToString([]byte(v)), nil
	case startime.Time:
		return time.Time(v).Format(time.RFC3339Nano), nil
	case startime.Duration:
		if d := time.Duration(v); d%time.Second == 0 {
			return starlark.MakeInt64(int64(d / time.Second)), nil
		}
		return starlark.Float(time.Duration(v).Seconds()), nil
	case Secret:
		if r.exact {
			return nil, fault.New(fault.Mistake,
				"a secret is never encoded: a manifest takes strings, bytes, numbers, booleans, None, lists and dicts").
				WithHint("refer to the Secret with a secretKeyRef, or pass its .reveal(), as in the stringData of another")
		}
		return nil, fault.New(fault.Mistake, "a secret is never encoded").WithHint("where it has to be, pass its .reveal()")
	case *Opaque:
		v.Need("")
		return NotKnown, nil
	case starlark.IterableMapping:
		return r.entries(v.Items(), depth)
	case starlark.Sequence:
		return r.items(v, depth)
	case starlark.HasAttrs:
		return r.entries(attributes(v), depth)
	}
	return nil, fmt.Errorf("cannot encode a %s", v.Type())
}

// attributes returns the names and values of v's attributes, less its methods.
func attributes(v starlark.HasAttrs) []starlark.Tuple {
	var items []starlark.Tuple
	for _, name := range v.AttrNames() {
		value, _ := v.Attr(name)
		if _, method := value.(starlark.Callable); value != nil && !method {
			items = append(items, starlark.Tuple{starlark.String(name), value})
		}
	}
	return items
}

func (r reducer) items(v starlark.Sequence, depth int) ([]any, error) {
	elements, err := Collect(v)
	if err != nil {
		return nil, err
	}
	items := make([]any, len(elements))
	for i, element := range elements {
		items[i], err = r.reduce(element, depth+1)
		if err != nil {
			return nil, err
		}
	}
	return items, nil
}

func (r reducer) entries(items []starlark.Tuple, depth int) ([]entry, error) {
	entries := make([]entry, len(items))
	seen := make(map[string]bool, len(items))
	for i, item := range items {
		switch key := item[0].(type) {
		case starlark.String, starlark.Int: // a count by exit code or port is a natural thing to return
			entries[i].key = r.text(Str(key))
		default:
			return nil, fmt.Errorf("cannot encode a key of type %s, want string or int", key.Type())
		}
		if seen[entries[i].key] {
			return nil, fault.New(fault.Invalid, "two keys would both be encoded as %q", entries[i].key)
		}
		seen[entries[i].key] = true
		value, err := r.reduce(item[1], depth+1)
		if err != nil {
			return nil, err
		}
		entries[i].value = value
	}
	return entries, nil
}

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
