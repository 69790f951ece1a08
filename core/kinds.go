package core

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/kstar-run/kstar/internal/spell"
)

// A resource is a kind, and where the API serves it.
type resource struct {
	schema.GroupVersionResource
	kind       string
	namespaced bool
	shortNames []string
}

func builtIn(group, kind string, shortNames ...string) resource {
	return resource{
		GroupVersionResource: schema.GroupVersionResource{Group: group, Version: "v1", Resource: strings.ToLower(kind) + "s"},
		kind:                 kind, namespaced: true, shortNames: shortNames,
	}
}

// These are known without discovery, which costs requests and may be forbidden.
var (
	pods      = builtIn("", "Pod", "po")
	events    = builtIn("", "Event", "ev")
	workloads = []resource{
		builtIn("apps", "Deployment", "deploy"),
		builtIn("apps", "StatefulSet", "sts"),
		builtIn("apps", "DaemonSet", "ds"),
		builtIn("apps", "ReplicaSet", "rs"),
		builtIn("batch", "Job"),
		builtIn("", "ReplicationController", "rc"),
		builtIn("", "Service", "svc"),
	}
	secrets   = builtIn("", "Secret")
	wellKnown = slices.Concat([]resource{pods, events, secrets}, workloads)
)

func (r resource) singular() string { return strings.ToLower(r.kind) }

func (r resource) groupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.kind} }

func (r resource) prefix() string {
	if r.Group == "" {
		return "/api/" + r.Version
	}
	return "/apis/" + r.Group + "/" + r.Version
}

// is reports whether kubectl would take spelling for r: NAME, NAME.GROUP or NAME.VERSION.GROUP.
func (r resource) is(spelling string) bool {
	name, group, qualified := strings.Cut(strings.ToLower(spelling), ".")
	if qualified && group != r.Group && group != r.Version+"."+r.Group {
		return false
	}
	return name == r.Resource || name == r.singular() || slices.Contains(r.shortNames, name)
}

func findResource(among []resource, spelling string) (resource, bool) {
	if i := slices.IndexFunc(among, func(r resource) bool { return r.is(spelling) }); i >= 0 {
		return among[i], true
	}
	return resource{}, false
}

// A catalog is what discovery says that the cluster serves.
type catalog struct {
	resources []resource // in the server's order of preference
	failed    []string   // group versions that did not answer
}

func (c *catalog) unanswered(group string) bool {
	return slices.ContainsFunc(c.failed, func(version string) bool {
		return schema.FromAPIVersionAndKind(version, "").Group == group
	})
}

func (c *catalog) versionsOf(wanted schema.GroupResource) (versions []string) {
	for _, res := range c.resources {
		if res.GroupResource() == wanted {
			versions = append(versions, res.Version)
		}
	}
	return versions
}

// resolveKind finds the resource that spelling names, asking anew before it calls one unknown.
func (c *Client) resolveKind(ctx context.Context, spelling string) (resource, error) {
	if res, ok := findResource(wellKnown, spelling); ok {
		return res, nil
	}
	fresh := false
	served, err := c.kinds.get(ctx, func() (*catalog, error) {
		fresh = true
		return c.discover(ctx)
	})
	if err != nil {
		return resource{}, err
	}
	if res, ok := findResource(served.resources, spelling); ok {
		return res, nil
	}
	if !fresh {
		c.kinds.replace(nil)
		return c.resolveKind(ctx, spelling)
	}

	var names []string
	for _, res := range served.resources {
		names = append(names, res.Resource, res.singular())
	}
	return resource{}, served.lacks(spelling, spell.Suggest(spelling, names))
}

// lacks returns the error for a kind that is not in the catalog. It says that there is none only if all APIs have answered.
func (c *catalog) lacks(spelling, suggestion string) error {
	_, group, qualified := strings.Cut(strings.ToLower(spelling), ".")
	_, withoutVersion, hasVersion := strings.Cut(group, ".")
	switch {
	case qualified && (c.unanswered(group) || hasVersion && c.unanswered(withoutVersion)):
		return errorf(KindUnavailable, "the API that would have the kind %q did not answer", spelling).withHint("`kubectl get apiservices` shows its state")
	case !qualified && len(c.failed) > 0:
		return errorf(KindNotFound, "the APIs that answered have no kind %q%s", spelling, suggestion).
			withHint("it may belong to an API that did not answer: %s", strings.Join(c.failed, ", "))
	}
	return errorf(KindNotFound, "the cluster has no kind %q%s", spelling, suggestion).withHint("`kubectl api-resources` lists the kinds")
}

var errKindRemoved = errors.New("the cluster no longer serves")

// checkNotFound asks discovery what a 404 for a whole resource means, since a proxy that has
// lost its route says the same. Any other error passes.
func (c *Client) checkNotFound(ctx context.Context, res resource, err error) error {
	if !isKind(err, KindNotFound) || errors.Is(err, errKindRemoved) {
		return err
	}
	unexplained := errorf(KindUnavailable, "a request for %s got a 404 that names no object: %s", res.Resource, err.Error()).
		withHint("check the server's address, and whether a proxy stands in between")
	served, discoveryErr := c.discover(ctx)
	if discoveryErr != nil || len(served.resources) == 0 || served.unanswered(res.Group) {
		return unexplained
	}
	c.kinds.replace(&served)
	switch versions := served.versionsOf(res.GroupResource()); {
	case len(versions) == 0:
		return errorf(KindNotFound, "%w %s", errKindRemoved, res.GroupResource())
	case !slices.Contains(versions, res.Version):
		return errorf(KindNotFound, "%s are no longer served at version %s", res.GroupResource(), res.Version).withHint("make the call again")
	}
	return unexplained
}

func (c *Client) discover(ctx context.Context) (*catalog, error) {
	client, err := discovery.NewDiscoveryClientForConfigAndClient(c.config, c.http)
	if err != nil {
		return nil, badConfig(err)
	}
	ctx, cancel := context.WithTimeout(ctx, c.timing.request)
	defer cancel()
	served := &catalog{}
	groups, lists, err := client.ServerGroupsAndResourcesWithContext(ctx)
	if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok && ctx.Err() == nil {
		for version := range maps.Keys(partial.Groups) {
			served.failed = append(served.failed, version.String())
		}
		slices.Sort(served.failed)
	} else if err != nil {
		return nil, c.classify(ctx, err)
	}

	byVersion := map[string][]metav1.APIResource{}
	for _, list := range lists {
		byVersion[list.GroupVersion] = list.APIResources
	}
	for _, group := range groups {
		for _, version := range append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions...) {
			for _, r := range byVersion[version.GroupVersion] {
				if !strings.Contains(r.Name, "/") {
					served.resources = append(served.resources, resource{
						GroupVersionResource: schema.GroupVersionResource{Group: group.Name, Version: version.Version, Resource: r.Name},
						kind:                 r.Kind, namespaced: r.Namespaced, shortNames: r.ShortNames,
					})
				}
			}
			delete(byVersion, version.GroupVersion)
		}
	}
	return served, nil
}
