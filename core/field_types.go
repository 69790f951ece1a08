package core

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kstar-run/kstar/internal/fieldtype"
)

var definitions = resource{
	GroupVersionResource: schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"},
	kind:                 "CustomResourceDefinition",
}

// FieldTypes returns a function that says what the field at a path holds, for a kind as kubectl spells it:
// "string" for text, "byte" for base64, and "" for anything else, or if the cluster does not tell.
// Any word in a path stands for an item of a list.
func (c *Client) FieldTypes(ctx context.Context, kind string) (func(path ...string) string, error) {
	res, err := c.resolveKind(ctx, kind)
	if err != nil {
		return nil, err
	}
	gvk := res.GroupVersion().WithKind(res.kind)
	if lookup := fieldtype.BuiltIn(gvk); lookup != nil {
		return lookup, nil
	}
	// The definition is always current. The OpenAPI document lags behind it, but anyone may read that.
	find := fieldtype.InDefinition
	raw, err := c.do(ctx, request{resource: definitions, name: res.GroupResource().String()})
	if isKind(err, KindForbidden) || isKind(err, KindNotFound) {
		find = fieldtype.InOpenAPI
		raw, err = c.send(ctx, c.rest.Get().AbsPath("/openapi/v3", res.prefix()), false)
	}
	if err != nil && !isKind(err, KindForbidden) && !isKind(err, KindNotFound) {
		return nil, err
	}
	var document map[string]any
	if kjson.Unmarshal(raw, &document) == nil {
		if lookup := find(document, gvk); lookup != nil {
			return lookup, nil
		}
	}
	return fieldtype.Unknown, nil
}
