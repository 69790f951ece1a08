package builtins

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"go.starlark.net/starlark"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kstar-run/kstar/internal/kube/fieldtype"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/runtime"
)

// anyObject is the type of an object whose kind is not known.
const anyObject = "object"

// goTypes has the API's structs by the names under which they have been declared, such as core.v1.PodSpec.
var goTypes sync.Map

// objectType returns the declaration of an object or of a part of one, from its Go type. It is nil for any other name.
func objectType(name string) *runtime.Type {
	t := &runtime.Type{Name: name, Sample: &object{dict: frozen(new(starlark.Dict))}, Yields: "string"}
	if name == anyObject {
		t.Fields = []runtime.Field{
			{Name: "apiVersion", Type: "string"}, {Name: "kind", Type: "string"},
			{Name: "metadata", Type: typeTextOf(reflect.TypeFor[metav1.ObjectMeta]())}, {Name: "*", Type: "any"},
		}
		return t
	}
	typeTextOf(reflect.TypeFor[corev1.Pod]()) // which declarations name, as they do an Event
	typeTextOf(reflect.TypeFor[corev1.Event]())
	known, _ := goTypes.Load(name)
	goType, isKnown := known.(reflect.Type)
	if !isKnown {
		return nil
	}
	fields := fieldtype.Fields(goType)
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		t.Fields = append(t.Fields, runtime.Field{Name: field, Type: typeTextOf(fields[field])})
	}
	return t
}

// typeTextOf returns the type that a script sees in a field of a Go type.
func typeTextOf(t reflect.Type) string {
	switch t {
	case reflect.TypeFor[[]byte]():
		return "string"
	case reflect.TypeFor[metav1.Time](), reflect.TypeFor[metav1.MicroTime](), reflect.TypeFor[resource.Quantity]():
		return "string | None"
	case reflect.TypeFor[intstr.IntOrString]():
		return "int | string"
	case reflect.TypeFor[corev1.PodPhase]():
		return phaseType
	case reflect.TypeFor[corev1.ConditionStatus](), reflect.TypeFor[metav1.ConditionStatus]():
		return `"True" | "False" | "Unknown"`
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return typeTextOf(t.Elem()) + " | None"
	case kind == reflect.Slice:
		return "list[" + typeTextOf(t.Elem()) + "]"
	case kind == reflect.Map:
		return "dict[string, " + typeTextOf(t.Elem()) + "]"
	case kind == reflect.String || kind == reflect.Bool:
		return kind.String()
	case kind >= reflect.Int && kind <= reflect.Uint64:
		return "int"
	case fieldtype.Fields(t) == nil:
		return "any"
	}
	folders := strings.Split(t.PkgPath(), "/")
	name := fmt.Sprintf("%s.%s.%s", folders[len(folders)-2], folders[len(folders)-1], t.Name())
	goTypes.Store(name, t)
	return name
}

// typeNameOfKind returns the type of the built-in kind that a word means on any cluster.
func typeNameOfKind(spelling string) string {
	res, _ := kinds.Find(kinds.BuiltIn, spelling)
	if goType := scheme.Scheme.AllKnownTypes()[res.GroupVersionKind()]; goType != nil {
		return typeTextOf(goType)
	}
	return anyObject
}
