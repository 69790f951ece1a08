package builtins

import (
	"context"
	"time"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/runtime"
)

func (h host) k8sDelete(call *runtime.Call) (starlark.Value, error) {
	var wait bool
	var options core.DeleteOptions
	if err := call.Unpack("wait", &wait, "missing_ok", &options.MissingOK, "cascade", &options.Cascade); err != nil {
		return nil, err
	}
	options.Detach = !wait
	if isSet(call, "grace") {
		options.Grace = new(time.Duration)
		if err := call.Unpack("grace", options.Grace); err != nil {
			return nil, err
		}
	}
	if hasSelector(call) {
		return h.deleteSelected(call, options)
	}
	ref, c, err := h.ref(call)
	if err != nil {
		return nil, err
	}
	return fetch(c, "the deletion of "+ref.Name, func(ctx context.Context) (bool, error) {
		return c.client.Delete(ctx, ref, options)
	}, func(existed bool) starlark.Value {
		if options.MissingOK {
			return starlark.Bool(existed)
		}
		return starlark.None
	})
}

func (h host) deleteSelected(call *runtime.Call, options core.DeleteOptions) (starlark.Value, error) {
	kind, selection, c, err := h.selectedOfKind(call)
	if err != nil {
		return nil, err
	}
	return fetch(c, "the deletion of "+kind, func(ctx context.Context) ([]*core.Object, error) {
		return c.client.DeleteAll(ctx, kind, selection, options)
	}, listOf(c.objectValue))
}

func (h host) podEvict(call *runtime.Call) (starlark.Value, error) {
	target, c, err := h.target(call)
	if err != nil {
		return nil, err
	}
	return nil, c.block("the eviction of "+target.Name, func(ctx context.Context) error {
		return c.client.Evict(ctx, target)
	})
}
