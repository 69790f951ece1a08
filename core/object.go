package core

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	if err := kjson.Unmarshal(raw, &header); err != nil || header.Metadata == nil {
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

func notAPI(res resource) error {
	return errorf(KindUnavailable, "the server's answer about %s is not what the Kubernetes API sends", res.Resource).
		withHint("check the server's address, and whether a proxy or login page stands in between")
}

func (c *Client) get(ctx context.Context, res resource, namespace, name string) (*Object, error) {
	raw, err := c.do(ctx, request{resource: res, namespace: namespace, name: name})
	if apierrors.IsNotFound(err) {
		return nil, notFound(res, namespace, name, err)
	}
	if err != nil {
		return nil, err
	}
	return newObject(res, raw)
}

func notFound(res resource, namespace, name string, cause error) error {
	message := fmt.Sprintf("%s %q not found", res.singular(), name)
	if namespace != "" {
		message += fmt.Sprintf(" in namespace %q", namespace)
	}
	return &Error{kind: KindNotFound, err: reworded{message, cause}}
}

const pageSize = 500

// list returns the objects that r selects, and the one resource version at which they all held.
func (c *Client) list(ctx context.Context, r request) ([]*Object, string, error) {
	query := url.Values{"limit": {strconv.Itoa(pageSize)}}
	maps.Copy(query, r.query)
	r.query = query
	var objects []*Object
	for {
		raw, err := c.do(ctx, r)
		if expired(err) && query.Has("continue") { // the pages outlasted the server's history
			query.Del("continue")
			query.Del("limit")
			objects = nil
			continue
		}
		if err != nil {
			return nil, "", err
		}
		var page struct {
			Metadata *struct{ ResourceVersion, Continue string }
			Items    []json.RawMessage
		}
		if json.Unmarshal(raw, &page) != nil || page.Metadata == nil {
			return nil, "", notAPI(r.resource)
		}
		for _, item := range page.Items {
			object, err := newObject(r.resource, item)
			if err != nil {
				return nil, "", err
			}
			objects = append(objects, object)
		}
		if page.Metadata.Continue == "" {
			return objects, page.Metadata.ResourceVersion, nil
		}
		query.Set("continue", page.Metadata.Continue)
	}
}

// expired reports whether the server no longer has the history that a request asked for.
func expired(err error) bool { return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) }
