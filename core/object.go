package core

import (
	"context"
	"fmt"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// An Object is a Kubernetes object of any kind. It keeps the JSON that the server sent, so it
// holds every field, those that only a newer server knows included. It never changes.
type Object struct {
	APIVersion, Kind string
	Namespace, Name  string
	UID              types.UID
	ResourceVersion  string

	raw []byte
}

// Decode fills into, such as a *corev1.Pod or a *map[string]any, from the object.
func (o *Object) Decode(into any) error {
	if err := kjson.Unmarshal(o.raw, into); err != nil {
		return errorf(KindInvalid, "%s %s does not decode: %w", o.Kind, o.Name, err)
	}
	return nil
}

// MarshalJSON returns the object's JSON, which the caller must not change.
func (o *Object) MarshalJSON() ([]byte, error) { return o.raw, nil }

func (o *Object) groupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).GroupKind()
}

// newObject reads the identity of raw, an object of res.
func newObject(res resource, raw []byte) (*Object, error) {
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
		return nil, notAPI(res)
	}
	apiVersion := res.GroupVersion().String()
	if header.Kind == "" { // the items of a built-in kind's list leave it out
		raw = fmt.Appendf(make([]byte, 0, len(raw)+64), `{"apiVersion":%q,"kind":%q,%s`, apiVersion, res.kind, raw[1:])
	}
	meta := header.Metadata
	return &Object{
		APIVersion: apiVersion, Kind: res.kind, Namespace: meta.Namespace, Name: meta.Name,
		UID: meta.UID, ResourceVersion: meta.ResourceVersion, raw: raw,
	}, nil
}

// decodeQuickly reads a server's JSON into a struct in one pass, where the standard library and apimachinery take two.
func decodeQuickly(raw []byte, into any) error {
	return jsonv2.Unmarshal(raw, into, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

func notAPI(res resource) error {
	return errorf(KindUnavailable, "the server's answer about %s is not what the Kubernetes API sends", res.Resource).
		withHint("check the server's address, and whether a proxy or login page stands in between")
}

func (c *Client) get(ctx context.Context, res resource, namespace, name string) (*Object, error) {
	raw, err := c.do(ctx, request{resource: res, namespace: namespace, name: name})
	if apierrors.IsNotFound(err) {
		c.shells.saw(res, namespace, name, "")
		return nil, notFound(res, namespace, name, err)
	}
	if err != nil {
		return nil, err
	}
	object, err := newObject(res, raw)
	if err == nil {
		c.shells.saw(res, namespace, name, object.UID)
	}
	return object, err
}

func notFound(res resource, namespace, name string, cause error) error {
	message := fmt.Sprintf("%s %q not found", res.singular(), name)
	if namespace != "" {
		message += fmt.Sprintf(" in namespace %q", namespace)
	}
	return &Error{kind: KindNotFound, err: reworded{message, cause}}
}
