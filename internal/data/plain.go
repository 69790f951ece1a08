package data

import (
	"encoding/base64"
	"fmt"
	"math"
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

// An entry is one member of a plain mapping.
type entry struct {
	key   string
	value any
}

// plain reduces v to what both JSON and YAML have: None, Bool, Int, Float, string, []any and []entry.
func plain(v starlark.Value, depth int) (any, error) {
	if depth > MaxDepth {
		return nil, tooDeep()
	}
	switch v := v.(type) {
	case starlark.NoneType, starlark.Bool, starlark.Int:
		return v, nil
	case starlark.Float:
		if math.IsInf(float64(v), 0) || math.IsNaN(float64(v)) {
			return nil, fault.New(fault.Invalid, "cannot encode the float %s", v)
		}
		return v, nil
	case starlark.String:
		return strings.ToValidUTF8(string(v), "\uFFFD"), nil
	case starlark.Bytes:
		return base64.StdEncoding.EncodeToString([]byte(v)), nil
	case startime.Time:
		return time.Time(v).Format(time.RFC3339Nano), nil
	case startime.Duration:
		if d := time.Duration(v); d%time.Second == 0 {
			return starlark.MakeInt64(int64(d / time.Second)), nil
		}
		return starlark.Float(time.Duration(v).Seconds()), nil
	case Secret:
		return nil, fault.New(fault.Mistake, "a secret is never encoded").WithHint("where it has to be, pass its .reveal()")
	case starlark.IterableMapping:
		return plainEntries(v.Items(), depth)
	case starlark.Sequence:
		items := make([]any, 0, v.Len())
		for element := range starlark.Elements(v) {
			item, err := plain(element, depth+1)
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		return items, nil
	case starlark.HasAttrs:
		return plainEntries(attributes(v), depth)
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

func plainEntries(items []starlark.Tuple, depth int) ([]entry, error) {
	entries := make([]entry, len(items))
	seen := make(map[string]bool, len(items))
	for i, item := range items {
		switch key := item[0].(type) {
		case starlark.String, starlark.Int: // a count by exit code or port is a natural thing to return
			entries[i].key = strings.ToValidUTF8(Str(key), "\uFFFD")
		default:
			return nil, fmt.Errorf("cannot encode a key of type %s, want string or int", key.Type())
		}
		if seen[entries[i].key] {
			return nil, fault.New(fault.Invalid, "two keys would both be encoded as %q", entries[i].key)
		}
		seen[entries[i].key] = true
		var err error
		if entries[i].value, err = plain(item[1], depth+1); err != nil {
			return nil, err
		}
	}
	return entries, nil
}
