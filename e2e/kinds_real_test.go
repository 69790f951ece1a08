//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kstar-run/kstar/internal/testkit"
)

// Custom resources, which other tests add, are in no group that client-go knows.
func TestTheSimulatorServesEveryBuiltInKind(t *testing.T) {
	t.Parallel()
	type kind struct {
		schema.GroupKind
		plural     string
		namespaced bool
	}
	kindsOf := func(c *testkit.Cluster) (kinds []kind) {
		lists, _ := discovery.NewDiscoveryClientForConfigOrDie(c.Config).ServerPreferredResources() // of those that answer
		for _, list := range lists {
			version, _ := schema.ParseGroupVersion(list.GroupVersion)
			for _, r := range list.APIResources {
				isStable := !strings.Contains(version.Version, "a") // as alpha and beta have
				if isStable && slices.Contains(r.Verbs, "list") && scheme.Scheme.IsGroupRegistered(version.Group) {
					kinds = append(kinds, kind{version.WithKind(r.Kind).GroupKind(), r.Name, r.Namespaced})
				}
			}
		}
		return kinds
	}
	served, simulated := kindsOf(newCluster(t)), kindsOf(testkit.Simulated(t))
	wantEqual(t, len(served) > 40, true)
	for _, kind := range served {
		if !slices.Contains(simulated, kind) {
			t.Errorf("the simulator lacks %+v", kind)
		}
	}
}
