package builtins

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"go.starlark.net/starlark"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kstar-run/kstar/internal/data"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/spell"
)

// fieldTypes caches fieldsOf, which is asked at every attribute.
var fieldTypes sync.Map

// fieldsOf returns the fields of an API struct by their JSON names. It is nil for any other type,
// and for a struct that encodes itself, such as a time or a quantity.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	if t == nil || t.Kind() != reflect.Struct {
		return nil
	}
	if cached, ok := fieldTypes.Load(t); ok {
		fields, _ := cached.(map[string]reflect.Type)
		return fields
	}
	var fields map[string]reflect.Type
	if !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) {
		fields = map[string]reflect.Type{}
		for field := range t.Fields() {
			switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
			case name == "" && field.Anonymous:
				maps.Copy(fields, fieldsOf(field.Type))
			case name != "" && name != "-":
				fields[name] = field.Type
			}
		}
	}
	fieldTypes.Store(t, fields)
	return fields
}

func indirect(t reflect.Type) reflect.Type {
	if t != nil && t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// elementOf returns the type of the items of a slice or map, or nil.
func elementOf(t reflect.Type) reflect.Type {
	if t != nil && (t.Kind() == reflect.Slice || t.Kind() == reflect.Map) {
		return t.Elem()
	}
	return nil
}

// decodeStrictly fills an API value from a script's. A key that it lacks is an error, where the API
// server might drop it in silence.
func decodeStrictly(v starlark.Value, into any) error {
	encoded, err := data.EncodeJSON(v, "")
	if err != nil {
		return err
	}
	if err := checkKeys(v, reflect.TypeOf(into), ""); err != nil {
		return err
	}
	if err := kjson.Unmarshal(encoded, into); err != nil {
		return fault.New(fault.Invalid, "%s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

func checkKeys(v starlark.Value, t reflect.Type, path string) error {
	t = indirect(t)
	switch v := v.(type) {
	case starlark.IterableMapping:
		fields := fieldsOf(t)
		for _, item := range v.Items() {
			key, itemType := data.Str(item[0]), elementOf(t)
			if fields != nil {
				if itemType = fields[key]; itemType == nil {
					return fault.New(fault.Invalid, "%s has no field %s%s%s", t.Name(), path, key, spell.Suggest(key, slices.Sorted(maps.Keys(fields))))
				}
			} else if _, text := item[1].(starlark.String); !text && itemType == reflect.TypeFor[string]() {
				return fault.New(fault.Invalid, "%s%s is %s, want a string", path, key, item[1])
			}
			if err := checkKeys(item[1], itemType, path+key+"."); err != nil {
				return err
			}
		}
	case starlark.String:
		if fieldsOf(t) != nil {
			return fault.New(fault.Invalid, "got %s, want a dict with the fields of a %s", v, t.Name())
		}
	case *data.Record:
		return fmt.Errorf("got %s, want dict", v.Type())
	case starlark.Sequence:
		for item := range starlark.Elements(v) {
			if err := checkKeys(item, elementOf(t), path); err != nil {
				return err
			}
		}
	}
	return nil
}
