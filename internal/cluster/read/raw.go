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
	"github.com/kstar-run/kstar/internal/fault"
)

// Raw returns the answer to a GET of any path of the API server, which may have a query.
func Raw(ctx context.Context, c *discovery.Client, given string) ([]byte, error) {
	r, err := parsePath(given)
	if err != nil {
		return nil, err
	}
	if r.Subresource == "proxy" { // what stands behind it may act on a GET, and a kubelet serves every namespace
		if err := cmp.Or(c.PermitAction(ctx, "a request through a proxy", false),
			c.PermitWrite(r.Resource, r.Namespace)); err != nil {
			return nil, err
		}
	}
	if c.IsConfined() && r.Resource.Version != "" && r.Namespace == "" { // only discovery knows whether it means all
		spelling := strings.Join([]string{r.Resource.Resource, r.Resource.Version, r.Resource.Group}, ".")
		if r.Resource, err = c.ResolveKind(ctx, spelling); err != nil {
			return nil, err
		}
	}
	return c.Do(ctx, r)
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
