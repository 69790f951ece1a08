package builtins

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	kjson "sigs.k8s.io/json"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/spell"
	"github.com/kstar-run/kstar/internal/kube/fieldtype"
	"github.com/kstar-run/kstar/internal/script/data"
)

// decodeStrictly fills an API value from a script's. A key that it lacks is an error, where the API
// server might drop it in silence.
func decodeStrictly(v starlark.Value, into any) error {
	value, err := data.Exact(v)
	if err != nil {
		return err
	}
	fields := func() (fieldtype.Lookup, error) { return fieldtype.OfGoType(reflect.TypeOf(into)), nil }
	encoded, err := fittedJSON(value, fields)
	if err != nil {
		return err
	}
	if err := checkKeys(v, reflect.TypeOf(into), ""); err != nil {
		return err
	}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(encoded, into); err != nil {
		return fault.New(fault.Invalid, "%s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

func checkKeys(v starlark.Value, t reflect.Type, path string) error {
	t = fieldtype.Indirect(t)
	switch v := v.(type) {
	case starlark.IterableMapping:
		fields := fieldtype.Fields(t)
		for _, item := range v.Items() {
			key, itemType := data.Str(item[0]), fieldtype.Element(t)
			if fields != nil {
				itemType = fields[key]
				if itemType == nil {
					return fault.New(fault.Invalid, "%s has no field %s%s%s",
						t.Name(), path, key, spell.Suggest(key, slices.Sorted(maps.Keys(fields))))
				}
			} else if _, text := item[1].(starlark.String); !text && itemType == reflect.TypeFor[string]() {
				return fault.New(fault.Invalid, "%s%s is %s, want a string", path, key, item[1])
			}
			if err := checkKeys(item[1], itemType, path+key+"."); err != nil {
				return err
			}
		}
	case starlark.String:
		if fieldtype.Fields(t) != nil {
			return fault.New(fault.Invalid, "got %s, want a dict with the fields of a %s", v, t.Name())
		}
	case *data.Record:
		return fmt.Errorf("got %s, want dict", v.Type())
	case starlark.Sequence:
		for item := range starlark.Elements(v) {
			if err := checkKeys(item, fieldtype.Element(t), path); err != nil {
				return err
			}
		}
	}
	return nil
}
