package write

import (
	"cmp"
	"context"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/cluster/discovery"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

var saysMissing = regexp.MustCompile(`not found|was found|not exist`)

// mayNeedEarlier reports whether the refusal of a manifest may only be for lack of what an earlier one of the
// list changes. A dry run stores nothing, so it checks each manifest against the cluster as it was before the list.
func (b *batch) mayNeedEarlier(ctx context.Context, index int, refusal error) bool {
	return refusal != nil && mayNeed(ctx, b.client, b.before(ctx, index), b.items[index], b.options.Namespace, refusal)
}

// before returns what a dry run of one of the list's manifests does not see.
func (b *batch) before(ctx context.Context, index int) []*manifest {
	return append(previewedManifests(ctx, b.client), b.items[:index]...)
}

// previewedManifests returns the objects that a preview has made or changed. In a real run there are none.
func previewedManifests(ctx context.Context, c *discovery.Client) (all []*manifest) {
	for _, p := range c.AllPreviewed(ctx) {
		m := &manifest{}
		if !p.IsDeleted && p.Latest != nil && p.Latest.Decode(&m.Object) == nil {
			all = append(all, m)
		}
	}
	return all
}

// mayNeed reports whether the refusal of item may only be for lack of one of some other manifests. namespace is that
// of those which name none.
func mayNeed(
	ctx context.Context, c *discovery.Client, others []*manifest, item *manifest, namespace string, refusal error,
) bool {
	if !fault.Is(refusal, fault.NotFound, fault.Invalid, fault.Forbidden, fault.Unavailable) ||
		api.IsRBACRefusal(refusal) {
		return false
	}
	message := refusal.Error()
	namespaceOf := func(m *manifest) string { return c.Scope(ctx, kinds.Pods, cmp.Or(m.GetNamespace(), namespace)) }
	byAdmission := fault.Is(refusal, fault.Forbidden)
	return slices.ContainsFunc(others, func(earlier *manifest) bool {
		switch kind := earlier.GetKind(); {
		case earlier.unchanged:
			return false
		case kind == kinds.Definitions.Kind && earlier.defines(item):
			return !byAdmission
		case kind == "Namespace" && earlier.GetName() == namespaceOf(item) && byAdmission:
			// Admission may depend on the namespace's labels, or on its default service account.
			return true
		case (kind == "LimitRange" || kind == "ResourceQuota") && namespaceOf(earlier) == namespaceOf(item):
			return byAdmission
		default: // such as a service account, a priority class or a role, or what a webhook looks for
			return kind != item.GetKind() && saysMissing.MatchString(message) && earlier.isNamedIn(message)
		}
	})
}

// isNamedIn reports whether a message has the manifest's kind, and then its name.
func (m *manifest) isNamedIn(message string) bool {
	pattern := regexp.QuoteMeta(m.GetKind()) + `[^:"]{0,40}["/ ]` + regexp.QuoteMeta(m.GetName()) + `([^\w.-]|$)`
	return regexp.MustCompile("(?i)" + pattern).MatchString(message)
}

// defines reports whether m, a CustomResourceDefinition, is that of another manifest's kind.
func (m *manifest) defines(other *manifest) bool {
	group, _, _ := unstructured.NestedString(m.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(m.Object, "spec", "names", "kind")
	return kind == other.GetKind() && group == other.GroupVersionKind().Group
}
