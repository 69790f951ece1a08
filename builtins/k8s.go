package builtins

import (
	"fmt"
	"strings"

	"go.starlark.net/starlark"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/spell"
	"github.com/kstar-run/kstar/internal/kube/fieldtype"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

func k8sDig(call *runtime.Call) (starlark.Value, error) {
	var value, fallback starlark.Value
	if err := call.Unpack("obj", &value, "default", &fallback); err != nil {
		return nil, err
	}
	path, _ := call.Rest()
	for _, step := range path {
		var err error
		value, err = digOnce(value, step)
		if err != nil {
			return nil, err
		}
	}
	if value == starlark.None {
		return fallback, nil
	}
	return value, nil
}

// digOnce returns a part of value, or None if it is not there.
func digOnce(value, step starlark.Value) (starlark.Value, error) {
	switch value := value.(type) {
	case starlark.NoneType:
		return value, nil
	case starlark.Mapping:
		if part, found, err := value.Get(step); found || err != nil {
			return part, err
		}
		return starlark.None, misspelt(value, data.Str(step))
	case *data.Record:
		return value.Attr(data.Str(step))
	case *starlark.List, starlark.Tuple:
		list, _ := value.(starlark.Indexable)
		if i, err := starlark.AsInt32(step); err == nil {
			if i < -list.Len() || i >= list.Len() {
				return starlark.None, nil
			}
			return list.Index((i + list.Len()) % list.Len()), nil
		}
	}
	return nil, fmt.Errorf("cannot look for %s in a %s", step, value.Type())
}

// misspelt refuses a name that is close to a field of a built-in kind, or is a path. Any other may
// be a field that only a newer server knows.
func misspelt(value starlark.Value, name string) error {
	o, ok := value.(*object)
	if !ok || o.goType == nil || o.typeOf(name) != nil {
		return nil
	}
	if strings.Contains(name, ".") {
		return fault.New(fault.Mistake, "%s has no field %q", o.goType.Name(), name).
			WithHint("give each step as an argument of its own")
	}
	if nearest := spell.Nearest(name, o.AttrNames()); nearest != "" && nearest != name {
		return data.NoSuchField(o.goType.Name(), name, o.AttrNames())
	}
	return nil
}

func manifestIn(text starlark.String) (starlark.Value, error) {
	var manifests manifestsArg
	if err := manifests.Unpack(text); err != nil {
		return nil, err
	}
	if count := len(manifests.set.Items); count != 1 {
		return nil, fault.New(fault.Invalid, "the text has %d manifests, want one", count)
	}
	if err := manifests.set.Fit(func(kind schema.GroupVersionKind) (fieldtype.Lookup, error) {
		return nil, fault.New(fault.Invalid, "only the cluster knows what an unquoted yes or no means in a %s", kind.Kind).
			WithHint("put it in quotes, or write true or false")
	}); err != nil {
		return nil, err
	}
	return data.FromGo(manifests.set.Items[0])
}

func k8sToDict(call *runtime.Call) (starlark.Value, error) {
	var value starlark.Value
	if err := call.Unpack("obj", &value); err != nil {
		return nil, err
	}
	if text, ok := value.(starlark.String); ok {
		return manifestIn(text)
	}
	if o := wholeObject(value); o != nil {
		copied := copiedObject{client: o.client, namespace: o.source.Namespace, name: o.source.Name, uid: o.source.UID}
		run.From(call.Context()).Remember(copied)
	}
	if _, ok := value.(starlark.IterableMapping); !ok {
		return nil, fault.New(fault.Mistake, "obj: got %s, want object", value.Type()).
			WithHint("a status or event has it in .object")
	}
	encoded, err := data.EncodeJSON(value, "")
	if err != nil {
		return nil, err
	}
	return data.DecodeJSON(string(encoded))
}
