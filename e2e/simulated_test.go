//go:build !e2e

package e2e

import (
	"testing"
	"time"

	"github.com/kstar-run/kstar/internal/testkit"
)

var scenarioPatterns = []string{"../testdata/scenarios/*.star"}

const watchSeeds = 12

func newCluster(t *testing.T) *testkit.Cluster { return testkit.Simulated(t) }

// strike makes a fault of the network happen, and returns how long to leave it at that.
func strike(_ *testing.T, network *testkit.Network, fault string) (respite time.Duration) {
	network.Strike(testkit.Fault(fault))
	return 0
}

// dropHistory makes a watch that resumes from an earlier version get 410 Gone.
func dropHistory(_ *testing.T, c *testkit.Cluster) { c.Sim.ExpireWatches() }

// needsHistoryControl is called first by a test that calls dropHistory.
func needsHistoryControl(t *testing.T) { t.Parallel() }
