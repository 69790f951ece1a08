package api

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/run"
)

// A Ref names one object as a caller does. Package core documents its fields.
type Ref struct {
	Kind            string
	Namespace, Name string
	UID             types.UID
}

// A Location names one object whose resource and namespace have been worked out.
type Location struct {
	Resource        kinds.Resource
	Namespace, Name string
	UID             types.UID // empty if any object of that name will do
}

func (l Location) String() string { return l.Resource.Singular() + " " + l.Name }

// Request returns a GET of the object.
func (l Location) Request() Request {
	return Request{Resource: l.Resource, Namespace: l.Namespace, Name: l.Name}
}

// Target returns the object as the gate takes it.
func (l Location) Target() effect.Target {
	res := l.Resource
	return effect.Target{
		APIVersion: res.GroupVersion().String(), Kind: res.Kind, Resource: res.Resource, Namespaced: res.Namespaced,
		Namespace: l.Namespace, Name: l.Name, UID: string(l.UID),
	}
}

// Admits reports whether an object with this UID is the one that is meant.
func (l Location) Admits(uid types.UID) bool { return l.UID == "" || l.UID == uid }

// LocateIn works out the namespace of an object of res. It ignores ref.Kind.
func (c *Client) LocateIn(ctx context.Context, res kinds.Resource, ref Ref) (Location, error) {
	l := Location{Resource: res, Namespace: c.Scope(ctx, res, ref.Namespace), Name: ref.Name, UID: ref.UID}
	if res.Namespaced && l.Namespace == "" {
		return l, fault.New(fault.Invalid, "%s needs one namespace, not %q", l, AllNamespaces)
	}
	return l, nil
}

// PodsIn returns where the pods of a namespace are, after defaults.
func (c *Client) PodsIn(ctx context.Context, namespace string) Location {
	return Location{Resource: kinds.Pods, Namespace: c.Scope(ctx, kinds.Pods, namespace)}
}

// Named returns the target that ref names, as far as that is known without a request.
func (c *Client) Named(ctx context.Context, ref Ref) effect.Target {
	res, isKnown := kinds.Find(append([]kinds.Resource{kinds.Nodes}, kinds.WellKnown...), ref.Kind)
	if !isKnown {
		namespace := c.PodsIn(ctx, ref.Namespace).Namespace
		return effect.Target{Kind: ref.Kind, Namespace: namespace, Name: ref.Name, UID: string(ref.UID)}
	}
	return Location{Resource: res, Namespace: c.Scope(ctx, res, ref.Namespace), Name: ref.Name, UID: ref.UID}.Target()
}

// Scope returns the namespace of a request for res, after defaults. It is empty for all, or if res has none.
func (c *Client) Scope(ctx context.Context, res kinds.Resource, namespace string) string {
	namespace = cmp.Or(namespace, run.From(ctx).Settings().Namespace, c.options.Namespace)
	if !res.Namespaced || namespace == AllNamespaces {
		return ""
	}
	return namespace
}
