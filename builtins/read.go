package builtins

import (
	"cmp"
	"context"

	"go.starlark.net/starlark"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/run"
	"github.com/kstar-run/kstar/internal/script/data"
	"github.com/kstar-run/kstar/runtime"
)

func listOf[T any](wrap func(T) starlark.Value) func([]T) starlark.Value {
	return func(items []T) starlark.Value {
		values := make([]starlark.Value, len(items))
		for i, item := range items {
			values[i] = wrap(item)
		}
		return starlark.NewList(values)
	}
}

// objectValue and statusValue give None for nil.
func (l location) objectValue(o *core.Object) starlark.Value {
	if o == nil {
		return starlark.None
	}
	return newObject(l.client, o)
}

func (c cluster) statusValue(s *core.Status) starlark.Value {
	if s == nil {
		return starlark.None
	}
	return statusValue(s, newObject(c.client, s.Object), contextName(c.call, c.client))
}

func (h host) k8sGet(call *runtime.Call) (starlark.Value, error) {
	ref, c, err := h.ref(call)
	if err != nil {
		return nil, err
	}
	return fetch(c, ref.Name, func(ctx context.Context) (*core.Object, error) {
		return c.client.Get(ctx, ref)
	}, c.objectValue)
}

func (h host) k8sList(call *runtime.Call) (starlark.Value, error) {
	var kind string
	selection, c, err := h.selection(call, "kind", &kind)
	if err != nil {
		return nil, err
	}
	return fetch(c, "a list of "+kind, func(ctx context.Context) ([]*core.Object, error) {
		return c.client.List(ctx, kind, selection)
	}, listOf(c.objectValue))
}

func (h host) k8sSecret(call *runtime.Call) (starlark.Value, error) {
	var name, key string
	c, err := h.cluster(call, &location{}, "name", &name, "key", &key)
	if err != nil {
		return nil, err
	}
	return fetch(c, "the secret "+name, func(ctx context.Context) (string, error) {
		return c.client.Secret(ctx, core.Ref{Namespace: c.namespace, Name: name}, key)
	}, func(text string) starlark.Value { return data.NewSecret(text).Of(run.From(call.Context()).Secrets) })
}

func (h host) k8sRaw(call *runtime.Call) (starlark.Value, error) {
	var path, contextName string
	timed, err := withTimeout(call, "path", &path, "context", &contextName)
	if err != nil {
		return nil, err
	}
	client, err := h.choose(call, contextName)
	if err != nil {
		return nil, err
	}
	answer, err := await(timed, "an answer of the API server", func(ctx context.Context) ([]byte, error) {
		return client.Raw(ctx, path)
	})
	return starlark.String(answer), err
}

func (h host) k8sCanI(call *runtime.Call) (starlark.Value, error) {
	var verb string
	var ref core.Ref
	c, err := h.cluster(call, &location{}, "verb", &verb, "resource", &ref.Kind, "name", &ref.Name)
	if err != nil {
		return nil, err
	}
	ref.Namespace = c.namespace
	return fetch(c, "a review of a right", func(ctx context.Context) (bool, error) {
		return c.client.CanI(ctx, verb, ref)
	}, func(allowed bool) starlark.Value { return starlark.Bool(allowed) })
}

func (h host) k8sContexts(call *runtime.Call) (starlark.Value, error) {
	h = h.forRun(call)
	if h.Contexts == nil {
		return nil, fault.New(fault.Denied, "this script has not been given the contexts")
	}
	names, _, err := h.Contexts()
	if err != nil {
		return nil, err
	}
	return data.FromGo(names)
}

func (h host) k8sCurrent(call *runtime.Call) (starlark.Value, error) {
	h = h.forRun(call)
	current := h.defaultContext(call)
	client, err := h.client(current)
	if err == nil && current == "" && h.Contexts != nil {
		_, current, err = h.Contexts()
	}
	if err != nil {
		return nil, err
	}
	return currentValue(current, cmp.Or(settingsOf(call).Namespace, client.Namespace())), nil
}

func currentValue(contextName, namespace string) starlark.Value {
	return &data.Record{TypeName: "struct", Fields: []data.Field{
		{Name: "context", Type: "string | None", Value: data.Optional(contextName)},
		{Name: "namespace", Value: starlark.String(namespace)},
	}}
}
