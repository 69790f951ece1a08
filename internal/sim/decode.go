package sim

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes/scheme"
	kjson "sigs.k8s.io/json"
)

// decode returns why an object does not fit the type of its kind. No message shows a value that
// may be a secret.
func decode(o object, strict bool) field.ErrorList {
	unmarshal := func(fields any) (unknown []error, err error) {
		encoded, err := json.Marshal(fields)
		if err != nil {
			return nil, err
		}
		typed, err := scheme.Scheme.New(o.GroupVersionKind())
		if err != nil {
			return nil, kjson.UnmarshalCaseSensitivePreserveInts(encoded, &metav1.PartialObjectMetadata{})
		}
		return kjson.UnmarshalStrict(encoded, typed, kjson.DisallowUnknownFields)
	}
	unknown, err := unmarshal(o.Object)
	if err != nil {
		at, err := invalidField(nil, o.Object, func(fields any) error {
			_, err := unmarshal(fields)
			return err
		})
		return field.ErrorList{field.Invalid(at, field.OmitValueType{}, describeDecodeError(err))}
	}
	var unknownField kjson.FieldError
	if strict && errors.As(errors.Join(unknown...), &unknownField) {
		return field.ErrorList{field.Forbidden(field.NewPath(unknownField.FieldPath()), "there is no such field")}
	}
	return nil
}

// invalidField returns the innermost part of a value that check refuses by itself, with that error.
// The decoder gives no path for a bad time or quantity, and no indexes for any.
func invalidField(at *field.Path, value any, check func(any) error) (*field.Path, error) {
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			alone := func(v any) error { return check(map[string]any{name: v}) }
			if check(map[string]any{}) == nil && alone(value[name]) != nil {
				return invalidField(at.Child(name), value[name], alone)
			}
		}
	case []any:
		for i, item := range value {
			if alone := func(v any) error { return check([]any{v}) }; check([]any{}) == nil && alone(item) != nil {
				return invalidField(at.Index(i), item, alone)
			}
		}
	}
	return at, check(value)
}

func describeDecodeError(err error) string {
	if _, ok := errors.AsType[base64.CorruptInputError](err); ok {
		return "it is not base64"
	}
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return fmt.Sprint(err)
	}
	got, _, _ := strings.Cut(mismatch.Value, " ")
	want := mismatch.Type.Kind().String()
	switch mismatch.Type.Kind() {
	case reflect.Struct, reflect.Map:
		want = "object"
	case reflect.Slice:
		want = "array"
	case reflect.String:
		want = "string (put it in quotes)"
	}
	return fmt.Sprintf("got %s, want %s", got, want)
}
