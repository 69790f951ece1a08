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

func (h host) k8sApply(call *runtime.Call) (starlark.Value, error) {
	options, err := unpackApplyOptions(call)
	if err != nil {
		return nil, err
	}
	return h.writeManifests(call, options, true)
}

func (h host) k8sCreate(call *runtime.Call) (starlark.Value, error) {
	return h.writeManifests(call, core.WriteOptions{}, false)
}

func (h host) writeManifests(call *runtime.Call, options core.WriteOptions, apply bool) (starlark.Value, error) {
	var manifests manifestsArg
	c, err := h.cluster(call, &manifests.location, "manifest", &manifests, "dry_run", &options.DryRun)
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
		encoded, err := manifests.encode(ctx, c, apply)
		if err != nil {
			return nil, err
		}
		if apply {
			return c.client.Apply(ctx, encoded, options)
		}
		return c.client.Create(ctx, encoded, options)
	}, wrap)
}

func (h host) k8sDiff(call *runtime.Call) (starlark.Value, error) {
	options, err := unpackApplyOptions(call)
	if err != nil {
		return nil, err
	}
	var manifests manifestsArg
	c, err := h.cluster(call, &manifests.location, "manifest", &manifests)
	if err != nil {
		return nil, err
	}
	options.Namespace = c.namespace
	return fetch(c, "a dry run", func(ctx context.Context) (string, error) {
		encoded, err := manifests.encode(ctx, c, true)
		if err != nil {
			return "", err
		}
		return c.client.Diff(ctx, encoded, options)
	}, func(diff string) starlark.Value { return starlark.String(diff) })
}

func (h host) k8sPatch(call *runtime.Call) (starlark.Value, error) {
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
}

func (h host) k8sScale(call *runtime.Call) (starlark.Value, error) {
	var replicas int
	ref, c, err := h.ref(call, "replicas", &replicas)
	if err != nil {
		return nil, err
	}
	return nil, c.block("the scaling of "+ref.Name, func(ctx context.Context) error {
		return c.client.Scale(ctx, ref, replicas)
	})
}
