package builtins

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	starjson "go.starlark.net/lib/json"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/kube/fieldtype"
	"github.com/kstar-run/kstar/internal/script/data"
)

// An object is a Kubernetes object, or a part of one, read by attribute or index.
// It has no methods, because any name may be a field.
type object struct {
	goType reflect.Type // says which fields exist; nil within a custom resource
	dict   *starlark.Dict
	parts  map[string]starlark.Value // the fields that have been read

	// These are set for a whole object, whose dict is decoded when it is first read.
	source *core.Object
	client *core.Client

	written bool // it is the answer to a write
}

var (
	_ starlark.HasAttrs        = (*object)(nil)
	_ starlark.IterableMapping = (*object)(nil)
	_ starlark.Sequence        = (*object)(nil)
	_ starlark.Comparable      = (*object)(nil)
)

func newObject(client *core.Client, source *core.Object) *object {
	kind := schema.FromAPIVersionAndKind(source.APIVersion, source.Kind)
	return &object{source: source, client: client, goType: scheme.Scheme.AllKnownTypes()[kind]}
}

func (o *object) location() location {
	return location{client: o.client, namespace: o.source.Namespace}
}

// Source lets the command line print objects as the server's table. Either result may be nil.
func (o *object) Source() (*core.Client, *core.Object) { return o.client, o.source }

func (o *object) json() []byte {
	raw, _ := o.source.MarshalJSON() // it returns what it holds
	return raw
}

func (o *object) fields() *starlark.Dict {
	if o.dict == nil {
		// core has read this JSON, so it is an object, and not too deep for the library's decoder.
		decoded, err := starlark.Call(&starlark.Thread{}, starjson.Module.Members["decode"],
			starlark.Tuple{starlark.String(o.json())}, nil)
		if err != nil {
			panic(fmt.Errorf("%s %s: %w", o.source.Kind, o.source.Name, err))
		}
		o.dict, _ = frozen(decoded).(*starlark.Dict)
	}
	return o.dict
}

func (o *object) Type() string          { return "object" }
func (o *object) String() string        { return o.fields().String() }
func (o *object) Freeze()               {}
func (o *object) Truth() starlark.Bool  { return o.source != nil || o.Len() > 0 }
func (o *object) Hash() (uint32, error) { return 0, fmt.Errorf("unhashable type: %s", o.Type()) }
func (o *object) Len() int              { return len(o.keys()) }

// keys returns the fields that are set. The API writes null for some that are not.
func (o *object) keys() starlark.Tuple {
	var keys starlark.Tuple
	for key, value := range o.fields().Entries() {
		if value != starlark.None {
			keys = append(keys, key)
		}
	}
	return keys
}

func (o *object) Iterate() starlark.Iterator { return o.keys().Iterate() }

func (o *object) Items() []starlark.Tuple {
	var items []starlark.Tuple
	for _, key := range o.keys() {
		value, _, _ := o.Get(key)
		items = append(items, starlark.Tuple{key, value})
	}
	return items
}

func (o *object) Get(key starlark.Value) (starlark.Value, bool, error) {
	value, found, err := o.fields().Get(key)
	if !found || value == starlark.None {
		return nil, false, err
	}
	name := data.Str(key)
	if o.parts == nil {
		o.parts = map[string]starlark.Value{}
	}
	if o.parts[name] == nil {
		o.parts[name] = present(value, o.typeOf(name))
	}
	return o.parts[name], true, nil
}

// typeOf returns the Go type of a field, or nil if it is not known.
func (o *object) typeOf(name string) reflect.Type {
	switch {
	case o.goType != nil:
		return fieldtype.Fields(o.goType)[name]
	case name == "metadata" && o.source != nil:
		return reflect.TypeFor[metav1.ObjectMeta]()
	case name == "labels", name == "annotations", name == "matchLabels", name == "data" && o.source != nil:
		return reflect.TypeFor[*map[string]any]() // a dict if it is set, and None if not
	}
	return nil
}

func (o *object) Attr(name string) (starlark.Value, error) {
	if value, set, _ := o.Get(starlark.String(name)); set {
		return value, nil
	}
	switch t := o.typeOf(name); {
	case t != nil:
		return unset(t), nil
	case o.goType == nil:
		return starlark.None, nil
	}
	return nil, data.NoSuchField(o.goType.Name(), name, o.AttrNames())
}

func (o *object) AttrNames() []string {
	names := slices.Collect(maps.Keys(fieldtype.Fields(o.goType)))
	for _, key := range o.keys() {
		names = append(names, data.Str(key))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (o *object) CompareSameType(op syntax.Token, y starlark.Value, _ int) (bool, error) {
	other, ok := y.(*object)
	if !ok || op != syntax.EQL && op != syntax.NEQ {
		return false, fmt.Errorf("%s %s %s not implemented", o.Type(), op, y.Type())
	}
	return starlark.CompareDepth(op, o.fields(), other.fields(), data.MaxDepth+2) // decoded data has no cycle
}

// present returns decoded JSON as a script sees it: the API's maps as dicts, its structs as objects.
func present(value starlark.Value, t reflect.Type) starlark.Value {
	t = fieldtype.Indirect(t)
	switch value := value.(type) {
	case *starlark.List:
		items := make([]starlark.Value, value.Len())
		for i := range items {
			items[i] = present(value.Index(i), fieldtype.Element(t))
		}
		return frozen(starlark.NewList(items))
	case *starlark.Dict:
		if fieldtype.Fields(t) != nil {
			return &object{dict: value, goType: t}
		}
		if fieldtype.Element(t) == nil {
			return &object{dict: value}
		}
		dict := starlark.NewDict(value.Len())
		for key, item := range value.Entries() {
			_ = dict.SetKey(key, present(item, fieldtype.Element(t))) // it is a key already
		}
		return frozen(dict)
	}
	return value
}

// unset returns what a field of type t reads as when it is not set.
func unset(t reflect.Type) starlark.Value {
	switch {
	case t == reflect.TypeFor[[]byte]():
		return starlark.String("") // as it is base64 when set
	case t == reflect.TypeFor[intstr.IntOrString]():
		return starlark.MakeInt(0)
	case fieldtype.Fields(t) != nil:
		return &object{dict: frozen(new(starlark.Dict)), goType: t}
	}
	zero, err := data.FromGo(reflect.Zero(t).Interface())
	if err != nil { // a pointer, a time or a quantity
		return starlark.None
	}
	return frozen(zero)
}

func frozen[V starlark.Value](v V) V {
	v.Freeze()
	return v
}
