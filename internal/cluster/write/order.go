package write

import (
	"cmp"
	"context"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/kube/kinds"
)

var saysMissing = regexp.MustCompile(`not found|was found|not exist`)

// mayNeedEarlier reports whether the refusal of a manifest may only be for lack of what an earlier one of the
// list changes. A dry run stores nothing, so it checks each manifest against the cluster as it was before the list.
func (b *batch) mayNeedEarlier(ctx context.Context, index int, refusal error) bool {
	if !fault.Is(refusal, fault.NotFound, fault.Invalid, fault.Forbidden, fault.Unavailable) ||
		api.IsRBACRefusal(refusal) {
		return false
	}
	item, message := b.items[index], refusal.Error()
	namespaceOf := func(m *manifest) string {
		return b.client.Scope(ctx, kinds.Pods, cmp.Or(m.GetNamespace(), b.options.Namespace))
	}
	byAdmission := fault.Is(refusal, fault.Forbidden)
	return slices.ContainsFunc(b.items[:index], func(earlier *manifest) bool {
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
