package builtins

import (
	"context"
	"encoding/json"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/data"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/manifest"
	"github.com/kstar-run/kstar/runtime"
)

func (h host) k8sApply() runtime.Builtin {
	return runtime.Builtin{
		Name: "apply", Params: "manifest, *, force=False, dry_run=False, " + clusterParams,
		Doc: "Server-side apply, as the manager `kstar`. A dict or an object gives the object; a list, a `kind: List` or YAML text gives a list. " +
			"A field that another manager has set to another value is a `conflict`, unless `force` takes it over.\n\n" +
			"Several manifests are written in order, after a dry run of all. If one fails even so, the error says how many were written. " +
			"A manifest's own namespace counts, and must agree with `namespace` if that is given.",
		Fn: func(call *runtime.Call) (starlark.Value, error) {
			var options core.WriteOptions
			if err := call.Unpack("force", &options.Force); err != nil {
				return nil, err
			}
			return h.writeManifests(call, options, (*core.Client).Apply)
		},
	}
}

func (h host) k8sCreate() runtime.Builtin {
	return runtime.Builtin{
		Name: "create", Params: "manifest, *, dry_run=False, " + clusterParams,
		Doc: "As `k8s.apply`, but an object that exists is a `conflict`, and a `generateName` will do for a name.",
		Fn: func(call *runtime.Call) (starlark.Value, error) {
			return h.writeManifests(call, core.WriteOptions{}, (*core.Client).Create)
		},
	}
}

func (h host) writeManifests(
	call *runtime.Call, options core.WriteOptions, write func(*core.Client, context.Context, [][]byte, core.WriteOptions) ([]*core.Object, error),
) (starlark.Value, error) {
	var manifests manifestsArg
	if err := call.Unpack("manifest", &manifests, "dry_run", &options.DryRun); err != nil {
		return nil, err
	}
	c, err := h.cluster(call, manifests.origin)
	if err != nil {
		return nil, err
	}
	options.Namespace = c.namespace
	wrap := listOf(c.objectValue)
	if manifests.single {
		wrap = func(objects []*core.Object) starlark.Value { return c.objectValue(objects[0]) }
	}
	return fetch(c, "a write", func(ctx context.Context) ([]*core.Object, error) {
		return write(c.client, ctx, manifests.items, options)
	}, wrap)
}

// A manifestsArg is a dict, an object, a list of those, or text.
type manifestsArg struct {
	items  [][]byte
	single bool
	origin origin
}

func (m *manifestsArg) Unpack(v starlark.Value) (err error) {
	var set manifest.Set
	switch v := v.(type) {
	case starlark.String:
		if err = set.AddText("the text", string(v)); err == nil && set.Documents == 0 {
			return fault.New(fault.Invalid, "the text holds no manifest")
		}
	case starlark.Mapping:
		_, isList, _ := v.Get(starlark.String("items"))
		err = set.AddValue(v)
		m.single = len(set.Items) == 1 && !isList
	default:
		err = set.AddValue(v)
	}
	if err != nil {
		return fault.New(fault.Invalid, "%w", err).WithHint("%s", fault.HintOf(err))
	}
	for _, item := range set.Items {
		encoded, err := json.Marshal(item)
		if err != nil {
			return err
		}
		m.items = append(m.items, encoded)
	}
	return m.findOrigin(v)
}

// findOrigin sends objects back to the cluster from which they came.
func (m *manifestsArg) findOrigin(v starlark.Value) error {
	if o := wholeObject(v); o != nil {
		if m.origin.client != nil && o.client != m.origin.client {
			return fault.New(fault.Invalid, "the objects came from different contexts").WithHint("to copy one to another, pass its k8s.to_dict")
		}
		m.origin.client = o.client
	} else if list, ok := v.(*starlark.List); ok {
		for item := range list.Elements() {
			if err := m.findOrigin(item); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h host) k8sPatch() runtime.Builtin {
	return runtime.Builtin{
		Name: "patch", Check: checkRef("patch"), Params: refParams + ", patch=None, *, type=None, subresource=None, " + clusterParams,
		Doc: "Changes an object, and returns it. `type` is `strategic`, the default for built-in kinds; `merge`, that for the others; or `json`, " +
			"whose patch is a list of operations. `None` removes a field. `subresource` is `status` or `resize`.",
		Fn: func(call *runtime.Call) (starlark.Value, error) {
			var options core.PatchOptions
			var patch starlark.Value
			if err := call.Unpack("type", &options.Type, "subresource", &options.Subresource); err != nil {
				return nil, err
			}
			ref, c, err := h.ref(call, "patch", &patch)
			if err != nil {
				return nil, err
			}
			if options.Patch, err = data.EncodeJSON(patch, ""); err != nil {
				return nil, err
			}
			return fetch(c, "a patch of "+ref.Name, func(ctx context.Context) (*core.Object, error) { return c.client.Patch(ctx, ref, options) }, c.objectValue)
		},
	}
}

func (h host) k8sScale() runtime.Builtin {
	return runtime.Builtin{
		Name: "scale", Check: checkRef("replicas"), Params: refParams + ", replicas=None, *, " + clusterParams,
		Doc: "Sets a workload's number of replicas. It does not wait for them.",
		Fn: func(call *runtime.Call) (starlark.Value, error) {
			var replicas int
			ref, c, err := h.ref(call, "replicas", &replicas)
			if err != nil {
				return nil, err
			}
			return nil, c.block("the scaling of "+ref.Name, func(ctx context.Context) error { return c.client.Scale(ctx, ref, replicas) })
		},
	}
}

func (h host) k8sDelete() runtime.Builtin {
	return runtime.Builtin{
		Name: "delete", Check: checkRef(""), Params: refParams + ", *, wait=True, missing_ok=False, " + clusterParams,
		Doc: "Deletes an object, and with `wait` returns when it is gone. Its dependents follow in the background. " +
			"With `missing_ok`, it returns whether there was one.",
		Fn: func(call *runtime.Call) (starlark.Value, error) {
			var wait, missingOK bool
			if err := call.Unpack("wait", &wait, "missing_ok", &missingOK); err != nil {
				return nil, err
			}
			ref, c, err := h.ref(call)
			if err != nil {
				return nil, err
			}
			return fetch(c, "the deletion of "+ref.Name, func(ctx context.Context) (bool, error) {
				return c.client.Delete(ctx, ref, core.DeleteOptions{Detach: !wait, MissingOK: missingOK})
			}, func(existed bool) starlark.Value {
				if missingOK {
					return starlark.Bool(existed)
				}
				return starlark.None
			})
		},
	}
}

func (h host) podEvict() runtime.Builtin {
	return runtime.Builtin{
		Name: "evict", Params: "target, *, " + waitParams,
		Doc: "Deletes one pod as soon as its disruption budget allows, and returns when it is gone. A timeout says what held it back. In a namespace that is being deleted it only waits.",
		Fn: func(call *runtime.Call) (starlark.Value, error) {
			target, c, err := h.target(call)
			if err != nil {
				return nil, err
			}
			return nil, c.block("the eviction of "+target.Name, func(ctx context.Context) error { return c.client.Evict(ctx, target) })
		},
	}
}
