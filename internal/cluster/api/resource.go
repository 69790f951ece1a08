package api

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/runstate"
)

// A Resource is a kind, and where the API serves it.
type Resource struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
	ShortNames []string
}

// These resources are known without discovery, which costs requests and may be forbidden.
var (
	Pods          = namespaced("", "Pod", "po")
	Events        = namespaced("", "Event", "ev")
	Secrets       = namespaced("", "Secret")
	Services      = namespaced("", "Service", "svc")
	Jobs          = namespaced("batch", "Job")
	Nodes         = clusterWide("", "Node")
	Definitions   = clusterWide("apiextensions.k8s.io", "CustomResourceDefinition")
	AccessReviews = clusterWide("authorization.k8s.io", "SelfSubjectAccessReview")

	// Workloads are the resources that select pods.
	Workloads = []Resource{
		namespaced("apps", "Deployment", "deploy"),
		namespaced("apps", "StatefulSet", "sts"),
		namespaced("apps", "DaemonSet", "ds"),
		namespaced("apps", "ReplicaSet", "rs"),
		Jobs,
		namespaced("", "ReplicationController", "rc"),
		Services,
	}
	wellKnown = slices.Concat([]Resource{Pods, Events, Secrets}, Workloads)
)

func clusterWide(group, kind string) Resource {
	version := schema.GroupVersion{Group: group, Version: "v1"}
	return Resource{GroupVersionResource: version.WithResource(strings.ToLower(kind) + "s"), Kind: kind}
}

func namespaced(group, kind string, shortNames ...string) Resource {
	r := clusterWide(group, kind)
	r.Namespaced, r.ShortNames = true, shortNames
	return r
}

func (r Resource) singular() string { return strings.ToLower(r.Kind) }

// GroupKind returns the resource's group and kind.
func (r Resource) GroupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

// Is reports whether r is other, at any version.
func (r Resource) Is(other Resource) bool { return r.GroupResource() == other.GroupResource() }

// Prefix returns the path of the resource's API version, such as /apis/apps/v1.
func (r Resource) Prefix() string {
	if r.Group == "" {
		return "/api/" + r.Version
	}
	return "/apis/" + r.Group + "/" + r.Version
}

// IsSpelt reports whether kubectl would take spelling for r: NAME, NAME.GROUP or NAME.VERSION.GROUP.
func (r Resource) IsSpelt(spelling string) bool {
	name, group, qualified := strings.Cut(strings.ToLower(spelling), ".")
	if qualified && group != r.Group && group != r.Version+"."+r.Group {
		return false
	}
	return r.hasOwnName(name) || slices.Contains(r.ShortNames, name)
}

// FindResource returns the one of the resources that kubectl would take spelling for.
func FindResource(among []Resource, spelling string) (Resource, bool) {
	if found := candidates(among, spelling); len(found) > 0 {
		return found[0], true
	}
	return Resource{}, false
}

// candidates returns the resources that spelling may mean, in the order in which they are given. As in client-go,
// it is a short name only if it is no resource's own name.
func candidates(among []Resource, spelling string) []Resource {
	var byName, byShortName []Resource
	for _, r := range among {
		switch {
		case !r.IsSpelt(spelling):
		case r.hasOwnName(spelling):
			byName = append(byName, r)
		case !slices.ContainsFunc(byShortName, r.Is):
			byShortName = append(byShortName, r)
		}
	}
	if len(byName) > 0 {
		return byName[:1]
	}
	return byShortName
}

func (r Resource) hasOwnName(spelling string) bool {
	name, _, _ := strings.Cut(strings.ToLower(spelling), ".")
	return name == r.Resource || name == r.singular()
}

// A Ref names one object as a caller does. Package core documents its fields.
type Ref struct {
	Kind            string
	Namespace, Name string
	UID             types.UID
}

// A Location names one object whose resource and namespace have been worked out.
type Location struct {
	Resource        Resource
	Namespace, Name string
	UID             types.UID // empty if any object of that name will do
}

func (l Location) String() string { return l.Resource.singular() + " " + l.Name }

// Request returns a GET of the object.
func (l Location) Request() Request {
	return Request{Resource: l.Resource, Namespace: l.Namespace, Name: l.Name}
}

// Admits reports whether an object with this UID is the one that is meant.
func (l Location) Admits(uid types.UID) bool { return l.UID == "" || l.UID == uid }

// Locate works out the resource and the namespace of ref.
func (c *Client) Locate(ctx context.Context, ref Ref) (Location, error) {
	if ref.Name == "" {
		return Location{}, fault.New(fault.Invalid, "the name is empty")
	}
	res, err := c.ResolveKind(ctx, ref.Kind)
	if err != nil {
		return Location{}, err
	}
	return c.LocateIn(ctx, res, ref)
}

// LocateIn is Locate for a resource that is known. It ignores ref.Kind.
func (c *Client) LocateIn(ctx context.Context, res Resource, ref Ref) (Location, error) {
	l := Location{res, c.Scope(ctx, res, ref.Namespace), ref.Name, ref.UID}
	if res.Namespaced && l.Namespace == "" {
		return l, fault.New(fault.Invalid, "%s needs one namespace, not %q", l, AllNamespaces)
	}
	return l, nil
}

// Scope returns the namespace of a request for res, after defaults. It is empty for all, or if res has none.
func (c *Client) Scope(ctx context.Context, res Resource, namespace string) string {
	namespace = cmp.Or(namespace, runstate.From(ctx).Settings().Namespace, c.options.Namespace)
	if !res.Namespaced || namespace == AllNamespaces {
		return ""
	}
	return namespace
}
