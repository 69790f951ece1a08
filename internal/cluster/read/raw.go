package read

import (
	"cmp"
	"context"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/discovery"
	"github.com/kstar-run/kstar/internal/effect"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
	"github.com/kstar-run/kstar/internal/preview"
)

// Raw returns the answer to a GET of any path of the API server, which may have a query.
func Raw(ctx context.Context, c *discovery.Client, given string) ([]byte, error) {
	r, err := parsePath(given)
	if err != nil {
		return nil, err
	}
	if r.Subresource == "proxy" {
		return throughProxy(ctx, c.Client, r)
	}
	answer, err := getPath(ctx, c, r)
	// Only a request through a proxy counts as a change, so the refusal of any other stays out of the audit log.
	return answer, effect.LogRefusal(ctx, &effect.Effect{Unlogged: true}, err)
}

func getPath(ctx context.Context, c *discovery.Client, r api.Request) ([]byte, error) {
	if c.Policy.IsConfined() && r.Resource.Version != "" && r.Namespace == "" {
		// Only discovery knows whether it means all namespaces.
		res, err := c.ResolveKind(ctx, strings.Join([]string{r.Resource.Resource, r.Resource.Version, r.Resource.Group}, "."))
		if err != nil {
			return nil, err
		}
		r.Resource = res
	}
	return c.Do(ctx, r)
}

// throughProxy counts as a change: what stands behind a proxy may act on a GET, and a kubelet serves every namespace.
func throughProxy(ctx context.Context, c *api.Client, r api.Request) (answer []byte, err error) {
	proxied, _ := kinds.Find([]kinds.Resource{kinds.Pods, kinds.Services, kinds.Nodes}, r.Resource.Resource)
	r.Resource.Kind = cmp.Or(proxied.Kind, r.Resource.Resource)
	e := &effect.Effect{
		Name: "proxy", What: "a request through a proxy", Policy: c.Policy, Target: r.Target(), Path: r.Path,
	}
	e.Try = func(ctx context.Context) (preview.Trial, error) {
		at := api.Location{Resource: r.Resource, Namespace: r.Namespace, Name: r.Name}
		return preview.Trial{State: preview.NotRun}, c.Require(ctx, at, r.Subresource, "get")
	}
	err = effect.Do(ctx, e, func(ctx context.Context) (err error) {
		answer, err = c.Do(ctx, r)
		return err
	})
	return answer, err
}

// parsePath reads a path as the API server does, so that the guard rails judge what the server is going to serve.
func parsePath(given string) (r api.Request, _ error) {
	parsed, err := url.ParseRequestURI(given)
	if err == nil {
		r.Query, err = url.ParseQuery(parsed.RawQuery)
	}
	if err != nil || !strings.HasPrefix(given, "/") ||
		path.Clean(parsed.Path) != cmp.Or(strings.TrimSuffix(parsed.Path, "/"), "/") {
		return r, fault.New(fault.Invalid, "want a path such as /readyz or /api/v1/nodes, with no host, .. or //")
	}
	r.Path = parsed.Path
	parts := strings.Split(strings.Trim(r.Path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		r.Resource.Version, parts = parts[1], parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		r.Resource.Group, r.Resource.Version, parts = parts[1], parts[2], parts[3:]
	default:
		r.Resource.Resource = r.Path
		return r, nil
	}
	if parts[0] == "watch" || r.Query.Has("watch") || r.Query.Has("follow") {
		return r, fault.New(fault.Invalid, "the answer to %s would have no end", r.Path).
			WithHint("watch the objects, or follow the log, with the call for that")
	}
	if parts[0] == "namespaces" && len(parts) > 2 && !slices.Contains([]string{"status", "finalize"}, parts[2]) {
		r.Resource.Namespaced, r.Namespace, parts = true, parts[1], parts[2:]
	}
	parts = append(parts, "", "")
	r.Resource.Resource, r.Name, r.Subresource = parts[0], parts[1], parts[2]
	if r.IsUpgrade() {
		return r, fault.New(fault.Invalid, "%s is a stream, and has no answer to return", r.Subresource)
	}
	return r, nil
}
