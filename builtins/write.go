package builtins

import (
	"context"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

func (h host) k8sApply() runtime.Builtin {
	return runtime.Builtin{
		Name: "apply", Params: "manifest, *, force=False, dry_run=False, " + clusterParams,
		Doc: "Server-side apply, as the manager `kstar`. A dict or an object gives the object; a list, a `kind: " +
			"List` or YAML text gives a list. A field that another manager has set to another value is a " +
			"`conflict`, unless `force` takes it over. One that an earlier `apply` or `create` has set, and that " +
			"the manifest lacks, is removed. [Writes](guarantees.md#writes) has the details.\n\n" +
			"Several manifests are written in order, after a dry run of all. If one fails even so, the error says " +
			"how many were written. A manifest's own namespace counts, and must agree with `namespace` if that is given.",
		Fn: func(call *runtime.Call) (starlark.Value, error) {
			var options core.WriteOptions
			if err := call.Unpack("force", &options.Force); err != nil {
				return nil, err
			}
			return h.writeManifests(call, options, true)
		},
	}
}

func (h host) k8sCreate() runtime.Builtin {
	return runtime.Builtin{
		Name: "create", Params: "manifest, *, dry_run=False, " + clusterParams,
		Doc: "As `k8s.apply`, but an object that exists is a `conflict`, and a `generateName` will do for a name.",
		Fn: func(call *runtime.Call) (starlark.Value, error) {
			return h.writeManifests(call, core.WriteOptions{}, false)
		},
	}
}

func (h host) writeManifests(call *runtime.Call, options core.WriteOptions, apply bool) (starlark.Value, error) {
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
		write := c.client.Create
		if apply {
			write = c.client.Apply
			if err := manifests.detachCopies(ctx, c); err != nil {
				return nil, err
			}
		}
		encoded, err := manifests.encode(ctx, c.client)
		if err != nil {
			return nil, err
		}
		return write(ctx, encoded, options)
	}, wrap)
}

func (h host) k8sPatch() runtime.Builtin {
	return runtime.Builtin{
		Name: "patch", Check: checkRef("patch"),
		Params: refParams + ", patch=None, *, type=None, subresource=None, " + clusterParams,
		Doc: "Changes an object, and returns it. `type` is `strategic`, the default for built-in kinds; `merge`, " +
			"that for the others; or `json`, whose patch is a list of operations. `None` removes a field. " +
			"`subresource` is `status` or `resize`.",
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
			exact, err := data.Exact(patch)
			if err != nil {
				return nil, err
			}
			return fetch(c, "a patch of "+ref.Name, func(ctx context.Context) (_ *core.Object, err error) {
				if options.Patch, err = encodePatch(ctx, c.client, ref.Kind, exact); err != nil {
					return nil, err
				}
				return c.client.Patch(ctx, ref, options)
			}, c.objectValue)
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
			return nil, c.block("the scaling of "+ref.Name, func(ctx context.Context) error {
				return c.client.Scale(ctx, ref, replicas)
			})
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
		Doc: "Deletes one pod as soon as its disruption budget allows, and returns when it is gone. A timeout " +
			"says what held it back. In a namespace that is being deleted it only waits.",
		Fn: func(call *runtime.Call) (starlark.Value, error) {
			target, c, err := h.target(call)
			if err != nil {
				return nil, err
			}
			return nil, c.block("the eviction of "+target.Name, func(ctx context.Context) error {
				return c.client.Evict(ctx, target)
			})
		},
	}
}
