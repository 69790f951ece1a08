package builtins

import (
	"context"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

// extentParams are the parameters of k8s.apply and k8s.diff that say whether a manifest is a whole object or a part.
const extentParams = ", take_over=False, manager: string = None"

func unpackApplyOptions(call *runtime.Call) (options core.WriteOptions, err error) {
	err = call.Unpack("force", &options.Force, "take_over", &options.TakeOver, "manager", &options.Manager)
	// Core takes an empty name for none, and so might remove the rest of the object.
	if err == nil && options.Manager == "" && isSet(call, "manager") {
		return options, fault.New(fault.Invalid, "manager: the name is empty")
	}
	return options, err
}

func (h host) k8sApply() runtime.Builtin {
	return runtime.Builtin{
		Name: "apply", Effect: runtime.Changes, Returns: "T", Refine: refineManifest,
		Params: "manifest: manifest, *, force=False, dry_run=False, " + clusterParams + extentParams,
		Doc: "Server-side apply, as the manager `kstar`. A dict or an object gives the object; a list, a `kind: " +
			"List` or YAML text gives a list. A field that an earlier `apply`, `create` or `rollout.undo` has set, and " +
			"that the manifest lacks, is removed. One that a controller or someone's patch has set to another value is a " +
			"`conflict`, unless `force` overrides it.\n\n" +
			"A manifest that lacks fields which `kubectl apply` has set is a `conflict` too, or a warning if kstar has " +
			"applied the object before. `take_over` says that it is the whole object: those fields are removed, and " +
			"values are overridden as with `force`. `manager` says that it is a part, and names that part: the rest " +
			"stays. [Writes](guarantees.md#writes) has the details.\n\n" +
			"Several manifests are written in order, after a dry run of all. If one fails even so, the error says " +
			"how many were written. A manifest's own namespace counts, and must agree with `namespace` if that is given.",
		Fn: func(call *runtime.Call) (starlark.Value, error) {
			options, err := unpackApplyOptions(call)
			if err != nil {
				return nil, err
			}
			return h.writeManifests(call, options, true)
		},
	}
}

func (h host) k8sCreate() runtime.Builtin {
	return runtime.Builtin{
		Name: "create", Effect: runtime.Changes, Returns: "T", Refine: refineManifest,
		Params: "manifest: manifest, *, dry_run=False, " + clusterParams,
		Doc: "As `k8s.apply`, but an object that exists is a `conflict`, and a `generateName` will do for a name. " +
			"An object that was read, or its `k8s.to_dict`, makes a new one, which gets a uid of its own.",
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
	c, err := h.cluster(call, manifests.location)
	if err != nil {
		return nil, err
	}
	options.Namespace = c.namespace
	withTemplate := manifests.withTemplate()
	wrapOne, end := c.beginWrite(options.DryRun, func(w workloadName) bool {
		return !apply || withTemplate[workloadName{kind: w.kind, name: w.name}] // create may have generated the name
	})
	defer end()
	wrap := listOf(wrapOne)
	if manifests.single {
		wrap = func(objects []*core.Object) starlark.Value { return wrapOne(objects[0]) }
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

func (h host) k8sDiff() runtime.Builtin {
	return runtime.Builtin{
		Name: "diff", Effect: runtime.Reads, Returns: "string",
		Params: "manifest: manifest, *, force=False, " + clusterParams + extentParams,
		Doc: "Returns what `k8s.apply` would change, as a unified diff of YAML, or `\"\"` for nothing. It comes from the " +
			"server's dry run, so it has the defaults, and fails where the apply would. The values of a Secret show only " +
			"as `***`, and so does any of its annotations that may hold a copy of them.",
		Fn: func(call *runtime.Call) (starlark.Value, error) {
			var manifests manifestsArg
			if err := call.Unpack("manifest", &manifests); err != nil {
				return nil, err
			}
			options, err := unpackApplyOptions(call)
			if err != nil {
				return nil, err
			}
			c, err := h.cluster(call, manifests.location)
			if err != nil {
				return nil, err
			}
			options.Namespace = c.namespace
			return fetch(c, "a dry run", func(ctx context.Context) (string, error) {
				if err := manifests.detachCopies(ctx, c); err != nil {
					return "", err
				}
				encoded, err := manifests.encode(ctx, c.client)
				if err != nil {
					return "", err
				}
				return c.client.Diff(ctx, encoded, options)
			}, func(diff string) starlark.Value { return starlark.String(diff) })
		},
	}
}

func (h host) k8sPatch() runtime.Builtin {
	return runtime.Builtin{
		Name: "patch", Effect: runtime.Changes, Returns: "T", Refine: refineKind("patch"), Check: checkRef("patch"),
		Params: refParams + `, patch: dict | list | tuple | struct | object = None, *, ` +
			`type: "strategic" | "merge" | "json" = None, subresource: "status" | "resize" = None, ` + clusterParams +
			", dry_run=False",
		Doc: "Changes an object, and returns it. `type` is `strategic`, the default for built-in kinds; `merge`, " +
			"that for the others; or `json`, whose patch is a list of operations. `None` removes a field. " +
			"`subresource` is `status` or `resize`. With `dry_run` it returns the object as it would be.",
		Fn: func(call *runtime.Call) (starlark.Value, error) {
			var options core.PatchOptions
			var patch starlark.Value
			if err := call.Unpack("type", &options.Type, "subresource", &options.Subresource,
				"dry_run", &options.DryRun); err != nil {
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
			wrap, end := c.beginWrite(options.DryRun, func(workloadName) bool { return patchesTemplate(exact) })
			defer end()
			return fetch(c, "a patch of "+ref.Name, func(ctx context.Context) (_ *core.Object, err error) {
				options.Patch, err = encodePatch(ctx, c.client, ref.Kind, exact)
				if err != nil {
					return nil, err
				}
				return c.client.Patch(ctx, ref, options)
			}, wrap)
		},
	}
}

func (h host) k8sScale() runtime.Builtin {
	return runtime.Builtin{
		Name: "scale", Effect: runtime.Changes, Returns: "None", Refine: refineKind("replicas"), Check: checkRef("replicas"),
		Params: refParams + ", replicas: int = None, *, " + clusterParams,
		Doc:    "Sets a workload's number of replicas. It does not wait for them.",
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
