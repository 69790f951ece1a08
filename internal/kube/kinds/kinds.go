// Package kinds has the one table of the ways in which a kind may be spelt, and the kinds that kstar knows without
// asking a cluster. It makes no request.
package kinds

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kstar-run/kstar/internal/fault"
)

// A Resource is a kind, and where the API serves it.
type Resource struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
	ShortNames []string
}

// New returns a resource whose plural is guessed from its kind.
func New(apiVersion, kind string, namespaced bool, shortNames ...string) Resource {
	plural, singular := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(apiVersion, kind))
	if strings.HasSuffix(kind, "ay") || strings.HasSuffix(kind, "ey") { // the guess would be "gatewaies"
		plural.Resource = singular.Resource + "s"
	}
	return Resource{GroupVersionResource: plural, Kind: kind, Namespaced: namespaced, ShortNames: shortNames}
}

// Singular returns the kind in lower case, as messages have it.
func (r Resource) Singular() string { return strings.ToLower(r.Kind) }

// GroupKind returns the resource's group and kind.
func (r Resource) GroupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

// GroupVersionKind returns the type of the resource's objects.
func (r Resource) GroupVersionKind() schema.GroupVersionKind {
	return r.GroupVersion().WithKind(r.Kind)
}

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

// Find returns the one of the resources that kubectl would take spelling for.
func Find(among []Resource, spelling string) (Resource, bool) {
	if found := Candidates(among, spelling); len(found) > 0 {
		return found[0], true
	}
	return Resource{}, false
}

// Candidates returns the resources that spelling may mean, in the order in which they are given. As in client-go,
// it is a short name only if it is no resource's own name.
func Candidates(among []Resource, spelling string) []Resource {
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
	return name == r.Resource || name == r.Singular()
}

var qualifiedName = regexp.MustCompile(`^([^/]+)/[a-z0-9.-]+$`)

// SplitSelector tells a label selector from the name of a workload, such as "deploy/web", and returns the one that
// text is. Such a name is valid as a selector too, of what has a label of that name, and is never meant so.
func SplitSelector(text string) (labels, workload string, _ error) {
	text = strings.TrimSpace(text)
	match := qualifiedName.FindStringSubmatch(text)
	switch {
	case match == nil:
	case Pods.IsSpelt(match[1]):
		return "", "", fault.New(fault.Invalid, "%q is a name, not a label selector", text).
			WithHint(`select by labels, as in "app=web"; a watch takes one object's name as name=`)
	case len(Candidates(Workloads, match[1])) > 0:
		return "", text, nil
	}
	return text, "", nil
}
