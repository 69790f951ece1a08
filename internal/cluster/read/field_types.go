package read

import (
	"context"
	"encoding/json"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/discovery"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/fieldtype"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// FieldTypes returns the types of the fields of a kind, as far as the cluster tells them.
func FieldTypes(ctx context.Context, c *discovery.Client, kind string) (fieldtype.Lookup, error) {
	res, err := c.ResolveKind(ctx, kind)
	if err != nil {
		return nil, err
	}
	gvk := res.GroupVersion().WithKind(res.Kind)
	if lookup := fieldtype.BuiltIn(gvk); lookup != nil {
		return lookup, nil
	}
	// The definition is always current. The OpenAPI document lags behind it, but anyone may read that.
	find := fieldtype.InDefinition
	raw, err := c.Do(ctx, api.Request{Resource: kinds.Definitions, Name: res.GroupResource().String()})
	if fault.Is(err, fault.Forbidden, fault.NotFound) {
		find = fieldtype.InOpenAPI
		raw, err = c.GetPath(ctx, "/openapi/v3", res.Prefix())
	}
	if err != nil && !fault.Is(err, fault.Forbidden, fault.NotFound) {
		return nil, err
	}
	var document map[string]any
	if json.Unmarshal(raw, &document) == nil {
		if lookup := find(document, gvk); lookup != nil {
			return lookup, nil
		}
	}
	return fieldtype.Unknown, nil
}
