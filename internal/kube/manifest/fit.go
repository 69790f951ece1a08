package manifest

import (
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/fieldtype"
	"github.com/kstar-run/kstar/internal/script/data"
)

// Fit makes the Items plain JSON values, as the function [Fit] does. ask is called for a kind that is
// neither built in nor defined in the Set, and only if a value depends on it. Its error is returned as it is.
func (s *Set) Fit(ask func(schema.GroupVersionKind) (fieldtype.Lookup, error)) error {
	known := map[schema.GroupVersionKind]fieldtype.Lookup{}
	for i, item := range s.Items {
		var askErr error
		_, err := Fit(item, func() (fieldtype.Lookup, error) {
			kind := (&unstructured.Unstructured{Object: item}).GroupVersionKind()
			if known[kind] == nil {
				known[kind] = s.fieldsOf(kind)
			}
			if known[kind] == nil {
				known[kind], askErr = ask(kind)
			}
			return known[kind], askErr
		})
		if askErr != nil {
			return askErr
		} else if err != nil {
			return fault.New(fault.Invalid, "%w", s.Explain(i, "", err)).WithHint("%s", fault.HintOf(err))
		}
	}
	return nil
}

func (s *Set) fieldsOf(kind schema.GroupVersionKind) fieldtype.Lookup {
	if lookup := fieldtype.BuiltIn(kind); lookup != nil {
		return lookup
	}
	for _, item := range s.Items {
		if lookup := fieldtype.InDefinition(item, kind); lookup != nil {
			return lookup
		}
	}
	return nil
}

// Fit turns what [data.Exact] has returned into plain JSON values, in place, and refuses what the API could not
// store as it is. path is where the value goes in its object. fields is called at most once, if a
// value depends on its field's type:
//
//   - Bytes become base64, but not in a field of text, where the base64 would be taken for the value.
//   - An unquoted yes or no is a boolean, as for kubectl, but not in a field of text, where kubectl would fail.
func Fit(value any, fields func() (fieldtype.Lookup, error), path ...string) (any, error) {
	return fit(value, sync.OnceValues(fields), path)
}

func fit(value any, fields func() (fieldtype.Lookup, error), path []string) (_ any, err error) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if !utf8.ValidString(key) {
				return nil, fault.New(fault.Invalid, "the key %q is not UTF-8, which is all that the API can store", key)
			}
			value[key], err = fit(value[key], fields, append(path, key))
			if err != nil {
				return nil, err
			}
		}
	case []any:
		for i := range value {
			value[i], err = fit(value[i], fields, append(path, strconv.Itoa(i)))
			if err != nil {
				return nil, err
			}
		}
	case string:
		if !utf8.ValidString(value) {
			return nil, fault.New(fault.Invalid, "%s is not UTF-8, which is all that the API can store as text",
				nameOf(path)).WithHint(binaryHint)
		}
	case []byte, data.LooseBool:
		typeOf, err := fields()
		if err != nil {
			return nil, err
		}
		return fitToField(value, typeOf(path...), path)
	}
	return value, nil
}

const binaryHint = "put binary data in a Secret's data or a ConfigMap's binaryData, as base64.encode(value)"

func fitToField(value any, held string, path []string) (any, error) {
	if loose, ok := value.(data.LooseBool); ok && held == fieldtype.Other {
		return loose.Bool, nil
	} else if ok {
		return data.Str(loose.Value), nil
	}
	if held == fieldtype.Text {
		return nil, fault.New(fault.Invalid, "%s holds text, and was given bytes", nameOf(path)).
			WithHint("pass str(value) if they are text; " + binaryHint)
	}
	binary, _ := value.([]byte)
	return base64.StdEncoding.EncodeToString(binary), nil
}

func nameOf(path []string) string {
	if len(path) == 0 {
		return "the value"
	}
	return strings.Join(path, ".")
}
