// Package fieldtype says what the fields of a Kubernetes kind hold, from its Go type or its OpenAPI schema.
package fieldtype

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// What a field holds.
const (
	Text  = "string"
	Bytes = "byte" // as base64
	Other = ""     // anything else, a free-form field, or one that is not known
)

// A Lookup returns what the field at a path holds. Any word stands for an item of a list.
type Lookup = func(path ...string) string

// BuiltIn returns the Lookup of a kind that client-go knows, or nil.
func BuiltIn(kind schema.GroupVersionKind) Lookup {
	if t := scheme.Scheme.AllKnownTypes()[kind]; t != nil {
		return OfGoType(t)
	}
	return nil
}

// OfGoType returns the Lookup of an API type.
func OfGoType(root reflect.Type) Lookup {
	return func(path ...string) string {
		t := Indirect(root)
		for _, step := range path {
			if fields := Fields(t); fields != nil {
				t = Indirect(fields[step])
			} else {
				t = Indirect(Element(t))
			}
		}
		switch {
		case t == nil, t == reflect.TypeFor[runtime.RawExtension]():
			return Other
		case t == reflect.TypeFor[[]byte]():
			return Bytes
		case t.Kind() == reflect.String, t.Kind() == reflect.Struct && Fields(t) == nil: // such as a port's number or name
			return Text
		}
		return Other
	}
}

// fieldsByType caches Fields, which is asked at every attribute that a script reads.
var fieldsByType sync.Map

// Fields returns the fields of an API struct by their JSON names. It is nil for any other type,
// and for a struct that encodes itself, such as a time or a quantity.
func Fields(t reflect.Type) map[string]reflect.Type {
	if t == nil || t.Kind() != reflect.Struct {
		return nil
	}
	if cached, ok := fieldsByType.Load(t); ok {
		fields, _ := cached.(map[string]reflect.Type)
		return fields
	}
	var fields map[string]reflect.Type
	if !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) {
		fields = map[string]reflect.Type{}
		for field := range t.Fields() {
			switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
			case name == "" && field.Anonymous:
				maps.Copy(fields, Fields(field.Type))
			case name != "" && name != "-":
				fields[name] = field.Type
			}
		}
	}
	fieldsByType.Store(t, fields)
	return fields
}

// Indirect returns the type that t points to, or t if it is no pointer.
func Indirect(t reflect.Type) reflect.Type {
	if t != nil && t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// Element returns the type of the items of a slice or map, or nil.
func Element(t reflect.Type) reflect.Type {
	if t != nil && (t.Kind() == reflect.Slice || t.Kind() == reflect.Map) {
		return t.Elem()
	}
	return nil
}

// Unknown is the Lookup of a kind of which nothing is known but what all kinds have.
func Unknown(path ...string) string {
	return OfGoType(reflect.TypeFor[metav1.PartialObjectMetadata]())(path...)
}
