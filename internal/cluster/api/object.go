package api

import (
	"cmp"
	"context"
	"fmt"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	kjson "sigs.k8s.io/json"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// An Object is a Kubernetes object of any kind, with the JSON that the server sent. It never changes.
type Object struct {
	APIVersion, Kind string
	Namespace, Name  string
	UID              types.UID
	ResourceVersion  string
	JSON             []byte
	// Protobuf is set in place of JSON by [SelectPods] alone. [PodJSON] converts it.
	Protobuf []byte
}

// NewObject reads the identity of raw, which is an object of res.
func NewObject(res kinds.Resource, raw []byte) (*Object, error) {
	var header struct {
		Kind     string `json:"kind"`
		Metadata *struct {
			Namespace       string    `json:"namespace"`
			Name            string    `json:"name"`
			UID             types.UID `json:"uid"`
			ResourceVersion string    `json:"resourceVersion"`
		} `json:"metadata"`
	}
	if err := decodeQuickly(raw, &header); err != nil || header.Metadata == nil {
		return nil, Garbled(res)
	}
	apiVersion := res.GroupVersion().String()
	if header.Kind == "" { // the items of a built-in kind's list leave it out
		raw = fmt.Appendf(make([]byte, 0, len(raw)+64), `{"apiVersion":%q,"kind":%q,%s`, apiVersion, res.Kind, raw[1:])
	}
	meta := header.Metadata
	return &Object{
		APIVersion: apiVersion, Kind: res.Kind, Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID,
		ResourceVersion: meta.ResourceVersion, JSON: raw,
	}, nil
}

// decodeQuickly reads a server's JSON into a struct in one pass, where the standard library takes two.
func decodeQuickly(raw []byte, into any) error {
	return jsonv2.Unmarshal(raw, into, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// Decode fills into from the object, by the rules of Kubernetes: names are case-sensitive, and integers stay integers.
func (o *Object) Decode(into any) error {
	if err := kjson.UnmarshalCaseSensitivePreserveInts(o.JSON, into); err != nil {
		return fault.New(fault.Invalid, "%s %s does not decode: %w", o.Kind, o.Name, err)
	}
	return nil
}

// Pod decodes an object that is a pod.
func (o *Object) Pod() (*corev1.Pod, error) {
	pod := &corev1.Pod{}
	if err := decodeQuickly(o.JSON, pod); err != nil {
		return nil, fault.New(fault.Invalid, "pod %s does not decode: %w", o.Name, err)
	}
	return pod, nil
}

// Metadata decodes the object's metadata. What does not decode is left empty.
func (o *Object) Metadata() *metav1.ObjectMeta {
	var object struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
	}
	_ = decodeQuickly(o.JSON, &object)
	return &object.Metadata
}

// Is reports whether the object is of the kind of res.
func (o *Object) Is(res kinds.Resource) bool { return o.groupKind() == res.GroupKind() }

func (o *Object) groupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).GroupKind()
}

// CompareNames orders objects by namespace and name.
func CompareNames(a, b *Object) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// GetObject returns the object that has l's name now, whatever its UID. It is not called Get, as the linker keeps every
// method of that name, and with this one a JSON library that package remotecommand does not need.
func (c *Client) GetObject(ctx context.Context, l Location) (*Object, error) {
	raw, err := c.Do(ctx, l.Request())
	if apierrors.IsNotFound(err) {
		c.NoteSeen(l.Resource, l.Namespace, l.Name, "")
		var where string
		if l.Namespace != "" {
			where = fmt.Sprintf(" in namespace %q", l.Namespace)
		}
		return nil, fault.Reword(err, fault.NotFound, "%s %q not found%s", l.Resource.Singular(), l.Name, where)
	}
	if err != nil {
		return nil, err
	}
	object, err := NewObject(l.Resource, raw)
	if err == nil {
		c.NoteSeen(l.Resource, l.Namespace, l.Name, object.UID)
	}
	return object, err
}

// UIDOf returns the UID of the object that has l's name now, or "" if none can be read.
func (c *Client) UIDOf(ctx context.Context, l Location) string {
	object, err := c.GetObject(ctx, l)
	if err != nil {
		return ""
	}
	return string(object.UID)
}

// GetIn is [Client.LocateIn] and then [Client.GetObject].
func (c *Client) GetIn(ctx context.Context, res kinds.Resource, ref Ref) (*Object, error) {
	l, err := c.LocateIn(ctx, res, ref)
	if err != nil {
		return nil, err
	}
	return c.GetObject(ctx, l)
}

// NoteSeen reports which object has a name, or with an empty UID that none has.
func (c *Client) NoteSeen(res kinds.Resource, namespace, name string, uid types.UID) {
	if c.OnPodSeen != nil && res.Is(kinds.Pods) {
		c.OnPodSeen(types.NamespacedName{Namespace: namespace, Name: name}, uid)
	}
}
