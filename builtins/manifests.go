package builtins

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"go.starlark.net/starlark"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/fieldtype"
	"github.com/kstar-run/kstar/internal/kube/manifest"
	"github.com/kstar-run/kstar/internal/kube/objectcopy"
	"github.com/kstar-run/kstar/internal/run"
)

// A manifestsArg is a dict, an object, a list of those, or text.
type manifestsArg struct {
	set      manifest.Set
	single   bool
	location location
	objects  map[types.UID]bool // those that were given as kstar returned them
}

func (m *manifestsArg) Unpack(v starlark.Value) (err error) {
	switch v := v.(type) {
	case starlark.String:
		err = m.set.AddText("the text", string(v))
		if err == nil && m.set.Documents == 0 {
			return fault.New(fault.Invalid, "the text holds no manifest")
		}
	case starlark.Mapping:
		_, isList, _ := v.Get(starlark.String("items"))
		err = m.set.AddValue(v)
		m.single = len(m.set.Items) == 1 && !isList
	default:
		err = m.set.AddValue(v)
	}
	if err != nil {
		return fault.New(fault.Invalid, "%w", err).WithHint("%s", fault.HintOf(err))
	}
	m.objects = map[types.UID]bool{}
	return m.findClient(v)
}

// findClient sends objects back to the cluster from which they came.
func (m *manifestsArg) findClient(v starlark.Value) error {
	if o := wholeObject(v); o != nil {
		if m.location.client != nil && o.client != m.location.client {
			return fault.New(fault.Invalid, "the objects came from different contexts").
				WithHint("to copy one to another, pass its k8s.to_dict")
		}
		m.location.client, m.objects[o.source.UID] = o.client, true
	} else if list, ok := v.(starlark.Indexable); ok && (v.Type() == "list" || v.Type() == "tuple") {
		for i := range list.Len() {
			if err := m.findClient(list.Index(i)); err != nil {
				return err
			}
		}
	}
	return nil
}

// kindOf spells a kind as core takes it.
func kindOf(kind schema.GroupVersionKind) string {
	return kind.Kind + "." + kind.Version + "." + kind.Group
}

// encode returns the manifests in JSON, to be applied or else created. It asks for the type of a field only where a
// value depends on that.
func (m *manifestsArg) encode(ctx context.Context, c cluster, apply bool) (encoded [][]byte, err error) {
	if apply {
		if err := m.detachCopies(ctx, c); err != nil {
			return nil, err
		}
	}
	if err := m.set.Fit(func(kind schema.GroupVersionKind) (fieldtype.Lookup, error) {
		lookup, err := c.client.FieldTypes(ctx, kindOf(kind))
		if fault.KindOf(err) == fault.NotFound { // which the write is going to say
			return fieldtype.Unknown, nil
		}
		return lookup, err
	}); err != nil {
		return nil, err
	}
	encoded = make([][]byte, len(m.set.Items))
	for i, item := range m.set.Items {
		encoded[i], err = json.Marshal(item)
		if err != nil {
			return nil, err
		}
	}
	return encoded, nil
}

// A copiedObject is the fact that k8s.to_dict has copied the object at some place.
type copiedObject struct {
	client          *core.Client
	namespace, name string
	uid             types.UID
}

// detachCopies takes the identity out of each manifest that is a copy of another object than the
// one that it names, such as one of another namespace. An object that kstar returned keeps it, and
// so does a copy that is going back to where it came from.
func (m *manifestsArg) detachCopies(ctx context.Context, c cluster) error {
	for _, fields := range m.set.Items {
		item := unstructured.Unstructured{Object: fields}
		ref := core.Ref{
			Kind: kindOf(item.GroupVersionKind()), Namespace: cmp.Or(item.GetNamespace(), c.namespace), Name: item.GetName(),
		}
		copied := copiedObject{client: c.client, namespace: item.GetNamespace(), name: ref.Name, uid: item.GetUID()}
		if copied.uid == "" || m.objects[copied.uid] || run.From(ctx).Remembers(copied) {
			continue
		}
		switch current, err := c.client.Get(ctx, ref); {
		case fault.KindOf(err) == fault.NotFound, err == nil && current.UID != item.GetUID():
			objectcopy.Detach(fields)
		case fault.KindOf(err) == fault.Unavailable: // any other refusal is the write's to give
			return err
		}
	}
	return nil
}

// encodePatch returns a patch, as [data.Exact] gives it, in JSON.
func encodePatch(ctx context.Context, client *core.Client, kind string, patch any) (_ []byte, err error) {
	fields := func() (fieldtype.Lookup, error) { return client.FieldTypes(ctx, kind) }
	operations, isList := patch.([]any)
	for _, item := range operations {
		if operation, _ := item.(map[string]any); err == nil && operation["value"] != nil {
			pointer, _ := operation["path"].(string)
			operation["value"], err = manifest.Fit(operation["value"], fields, strings.Split(pointer, "/")[1:]...)
		}
	}
	if err != nil {
		return nil, err
	}
	if isList { // all that is left to check is its text
		fields = func() (fieldtype.Lookup, error) { return fieldtype.Unknown, nil }
	}
	return fittedJSON(patch, fields)
}

// fittedJSON returns a value, as [data.Exact] gives it, in JSON, and refuses what the receiver's fields would alter.
func fittedJSON(value any, fields func() (fieldtype.Lookup, error)) ([]byte, error) {
	value, err := manifest.Fit(value, fields)
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}
