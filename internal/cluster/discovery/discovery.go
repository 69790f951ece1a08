// Package discovery finds out which kinds a cluster serves. Commands need none of that, and do not import it.
package discovery

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/memo"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/fault/spell"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

// A Client is an [api.Client] that takes any kind, however it is spelt.
type Client struct {
	*api.Client
	served memo.Memo[*catalog]
}

// New returns one that makes its requests through requests, and has it explain their 404s from then on.
func New(requests *api.Client) *Client {
	c := &Client{Client: requests}
	requests.ExplainNotFound = c.explainNotFound
	return c
}

// Locate works out the resource and the namespace of ref.
func (c *Client) Locate(ctx context.Context, ref api.Ref) (api.Location, error) {
	if ref.Name == "" {
		return api.Location{}, fault.New(fault.Invalid, "the name is empty")
	}
	res, err := c.ResolveKind(ctx, ref.Kind)
	if err != nil {
		return api.Location{}, err
	}
	return c.LocateIn(ctx, res, ref)
}

// GetRef is Locate and then Get.
func (c *Client) GetRef(ctx context.Context, ref api.Ref) (*api.Object, error) {
	l, err := c.Locate(ctx, ref)
	if err != nil {
		return nil, err
	}
	return c.GetObject(ctx, l)
}

// A catalog is what discovery says that the cluster serves.
type catalog struct {
	resources []kinds.Resource // in the server's order of preference
	failed    []string         // group versions that did not answer
	ambiguous sync.Map         // the short names that have been warned of
}

func (c *catalog) unanswered(group string) bool {
	return slices.ContainsFunc(c.failed, func(version string) bool {
		return schema.FromAPIVersionAndKind(version, "").Group == group
	})
}

func (c *catalog) versionsOf(wanted kinds.Resource) (versions []string) {
	for _, res := range c.resources {
		if res.Is(wanted) {
			versions = append(versions, res.Version)
		}
	}
	return versions
}

// ResolveKind finds the resource that spelling names. Before it calls one unknown, it asks the cluster again.
func (c *Client) ResolveKind(ctx context.Context, spelling string) (kinds.Resource, error) {
	if res, ok := kinds.Find(kinds.WellKnown, spelling); ok {
		return res, nil
	}
	fresh := false
	served, err := c.served.Get(ctx, func() (*catalog, error) {
		fresh = true
		return c.discover(ctx)
	})
	if err != nil {
		return kinds.Resource{}, err
	}
	if found := kinds.Candidates(served.resources, spelling); len(found) > 0 {
		c.warnIfAmbiguous(ctx, served, spelling, found)
		return found[0], nil
	}
	if !fresh {
		c.served.Set(nil)
		return c.ResolveKind(ctx, spelling)
	}
	return kinds.Resource{}, served.unknownKind(spelling)
}

// warnIfAmbiguous says once which of several kinds a short name is taken for.
func (c *Client) warnIfAmbiguous(ctx context.Context, served *catalog, spelling string, found []kinds.Resource) {
	if len(found) == 1 {
		return
	}
	if _, warned := served.ambiguous.LoadOrStore(spelling, true); warned {
		return
	}
	var others []string
	for _, res := range found[1:] {
		others = append(others, res.GroupResource().String())
	}
	c.Warn(ctx, "the short name %q is taken for %s, but could also mean %s",
		spelling, found[0].GroupResource(), strings.Join(others, " or "))
}

// AwaitKind waits until the cluster serves a kind.
func (c *Client) AwaitKind(ctx context.Context, spelling string) error {
	for retry := c.NewRetrier("the wait for the kind " + spelling); ; {
		_, err := c.ResolveKind(ctx, spelling)
		switch {
		case err == nil:
			return nil
		case fault.Is(err, fault.NotFound):
			retry.Recovered(ctx)
			err = nil
		}
		if err := retry.Pause(ctx, err); ctx.Err() != nil {
			return fault.Interrupted(ctx, "waiting for the kind %q, which the cluster was not seen to serve", spelling)
		} else if err != nil {
			return err
		}
	}
}

// unknownKind says that there is no such kind only if all APIs have answered.
func (c *catalog) unknownKind(spelling string) error {
	var names []string
	for _, res := range c.resources {
		names = append(names, res.Resource, res.Singular())
	}
	suggestion := spell.Suggest(spelling, names)
	_, group, qualified := strings.Cut(strings.ToLower(spelling), ".")
	_, withoutVersion, hasVersion := strings.Cut(group, ".")
	switch {
	case qualified && (c.unanswered(group) || hasVersion && c.unanswered(withoutVersion)):
		return fault.New(fault.Unavailable, "the API that would have the kind %q did not answer", spelling).
			WithHint("`kubectl get apiservices` shows its state")
	case !qualified && len(c.failed) > 0:
		return fault.New(fault.NotFound, "the APIs that answered have no kind %q%s", spelling, suggestion).
			WithHint("it may belong to an API that did not answer: %s", strings.Join(c.failed, ", "))
	}
	return fault.New(fault.NotFound, "the cluster has no kind %q%s", spelling, suggestion).
		WithHint("`kubectl api-resources` lists the kinds")
}

// explainNotFound is the client's [api.Client.ExplainNotFound].
func (c *Client) explainNotFound(ctx context.Context, res kinds.Resource, err error) error {
	if !fault.Is(err, fault.NotFound) || errors.Is(err, api.ErrKindRemoved) {
		return err
	}
	unexplained := fault.New(fault.Unavailable, "a request for %s got a 404 that names no object: %s",
		res.Resource, err.Error()).WithHint("check the server's address, and whether a proxy stands in between")
	served, discoveryErr := c.discover(ctx)
	if discoveryErr != nil || len(served.resources) == 0 || served.unanswered(res.Group) {
		return unexplained
	}
	c.served.Set(&served)
	switch versions := served.versionsOf(res); {
	case len(versions) == 0:
		return fault.New(fault.NotFound, "%w %s", api.ErrKindRemoved, res.GroupResource())
	case !slices.Contains(versions, res.Version):
		return fault.New(fault.NotFound, "%s are no longer served at version %s", res.GroupResource(), res.Version).
			WithHint("make the call again")
	}
	return unexplained
}

func (c *Client) discover(ctx context.Context) (*catalog, error) {
	return api.WithClientGo(ctx, c.Client, c.discoverOnce)
}

func (c *Client) discoverOnce(ctx context.Context, config *rest.Config, transport *http.Client) (*catalog, error) {
	client, err := discovery.NewDiscoveryClientForConfigAndClient(config, transport)
	if err != nil {
		return nil, c.Classify(ctx, err)
	}
	served := &catalog{}
	groups, lists, err := client.ServerGroupsAndResources()
	if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok && ctx.Err() == nil {
		for version, cause := range partial.Groups {
			_, ofConnection := errors.AsType[net.Error](cause)
			if ofConnection || errors.Is(cause, io.ErrUnexpectedEOF) || version.Group == "" {
				return nil, c.Classify(ctx, cause) // which says nothing of that API
			}
			served.failed = append(served.failed, version.String())
		}
		slices.Sort(served.failed)
	} else if err != nil {
		return nil, c.Classify(ctx, err)
	}
	byVersion := map[string][]metav1.APIResource{}
	for _, list := range lists {
		byVersion[list.GroupVersion] = list.APIResources
	}
	for _, group := range groups {
		for _, version := range append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions...) {
			served.add(schema.GroupVersion{Group: group.Name, Version: version.Version}, byVersion[version.GroupVersion])
			delete(byVersion, version.GroupVersion)
		}
	}
	return served, nil
}

// add puts the resources whose objects can be read before the others. A kind may be served as both:
// OpenShift's Template is stored as templates, and only filled in by processedtemplates.
func (c *catalog) add(version schema.GroupVersion, resources []metav1.APIResource) {
	for _, readable := range []bool{true, false} {
		for _, r := range resources {
			if !strings.Contains(r.Name, "/") && slices.Contains(r.Verbs, "get") == readable {
				c.resources = append(c.resources, kinds.Resource{
					GroupVersionResource: version.WithResource(r.Name), Kind: r.Kind, Namespaced: r.Namespaced,
					ShortNames: r.ShortNames,
				})
			}
		}
	}
}
