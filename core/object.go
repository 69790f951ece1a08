package core

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/cluster/api"
)

// An Object is a Kubernetes object of any kind. It keeps the JSON that the server sent, so it
// holds every field, those that only a newer server knows included. It never changes.
type Object struct {
	APIVersion, Kind string
	Namespace, Name  string
	UID              types.UID
	ResourceVersion  string

	raw, protobuf []byte // one of the two
}

// Decode fills into, such as a *corev1.Pod or a *map[string]any, from the object.
func (o *Object) Decode(into any) error { return public(o.internal().Decode(into)) }

// MarshalJSON returns the object's JSON, which the caller must not change.
func (o *Object) MarshalJSON() ([]byte, error) { return o.json(), nil }

func (o *Object) json() []byte {
	if o.protobuf != nil {
		return api.PodJSON(o.protobuf)
	}
	return o.raw
}

func newObject(o *api.Object) *Object {
	if o == nil {
		return nil
	}
	return &Object{
		APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, UID: o.UID,
		ResourceVersion: o.ResourceVersion, raw: o.JSON, protobuf: o.Protobuf,
	}
}

func (o *Object) internal() *api.Object {
	if o == nil {
		return nil
	}
	return &api.Object{
		APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, UID: o.UID,
		ResourceVersion: o.ResourceVersion, JSON: o.json(),
	}
}

func convertAll[From, To any](all []From, convert func(From) To) (converted []To) {
	for _, item := range all {
		converted = append(converted, convert(item))
	}
	return converted
}

// A Ref names one object of any kind.
type Ref struct {
	// Kind is as kubectl spells it, such as "cm" or "deployments.apps".
	Kind string
	// Namespace, if empty, is the client's. A kind that has none ignores it.
	Namespace, Name string
	// UID, if set, keeps a write or a wait from reaching a later object of the same name.
	UID types.UID
}

// A Selection picks objects of one kind. The zero value picks all in the client's namespace.
type Selection struct {
	// Namespace may be [AllNamespaces]. Empty means the client's.
	Namespace string
	// Labels and Fields are selectors as kubectl takes them, such as "app=web,tier!=cache".
	Labels, Fields string
	// Name picks the object of that name.
	Name string
	// Owner, if set, is the workload whose selector Labels is. Pods that another workload controls are then
	// left out, and so are those with no controller if this one has pods of its own.
	Owner *Object
	// Workload, such as "deploy/web", is looked up, and then stands for Labels and Owner.
	Workload string
}

func (s Selection) internal() api.Selection {
	return api.Selection{
		Namespace: s.Namespace, Labels: s.Labels, Fields: s.Fields, Name: s.Name, Owner: s.Owner.internal(),
		Workload: s.Workload,
	}
}
