// Package read answers the questions that take more than a get or a list: a Secret's value,
// Events, the user's rights, what pods use, the types of a kind's fields, and any path of the server.
package read

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/discovery"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/spell"
	"github.com/kstar-run/kstar/internal/kube/fieldtype"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// Secret returns one value of a Secret, and remembers to hide it in messages.
func Secret(ctx context.Context, c *discovery.Client, ref api.Ref, key string) (string, error) {
	ref.Kind = kinds.Secrets.Resource
	object, err := c.GetRef(ctx, ref)
	if err != nil {
		return "", err
	}
	var secret corev1.Secret
	if err := object.Decode(&secret); err != nil {
		return "", err
	}
	value, found := secret.Data[key]
	if !found {
		keys := slices.Sorted(maps.Keys(secret.Data))
		return "", fault.New(fault.NotFound, "secret %s has no key %q%s", ref.Name, key, spell.Suggest(key, keys)).
			WithHint("its keys are: %s", cmp.Or(strings.Join(keys, ", "), "none"))
	}
	c.Policy.Secrets(ctx).Add(string(value))
	return string(value), nil
}

const rbacVerbs = "* get list watch create update patch delete deletecollection " +
	"use bind escalate impersonate approve sign attest"

// CanI reports whether the client may use a verb on ref, whose Kind may have a subresource.
func CanI(ctx context.Context, c *discovery.Client, verb string, ref api.Ref) (bool, error) {
	if verbs := strings.Fields(rbacVerbs); !slices.Contains(verbs, verb) {
		return false, fault.New(fault.Invalid, "%q is not a verb of RBAC%s", verb, spell.Suggest(verb, verbs)).
			WithHint("to run a command is to create pods/exec, and to read a log is to get pods/log")
	}
	kind, subresource, _ := strings.Cut(ref.Kind, "/")
	res, err := c.ResolveKind(ctx, kind)
	if err != nil {
		return false, err
	}
	l := api.Location{Resource: res, Namespace: c.Scope(ctx, res, ref.Namespace), Name: ref.Name}
	return c.Allows(ctx, verb, l, subresource)
}

// FieldTypes returns the types of the fields of a kind, as far as the cluster tells them.
func FieldTypes(ctx context.Context, c *discovery.Client, kind string) (fieldtype.Lookup, error) {
	res, err := c.ResolveKind(ctx, kind)
	if err != nil {
		return nil, err
	}
	gvk := res.GroupVersionKind()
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
