//go:build !e2e

package e2e

import (
	"reflect"
	"testing"
	"time"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/cluster/api"
	"github.com/kstar-run/kstar/internal/testkit"
)

var scenarioPatterns = []string{"../testdata/scenarios/*.star"}

var watchSeeds = testkit.Seeds(3, 12)

// silence is how long a connection may be silent on the simulator. A real cluster gets the real 15 s.
const silence = 6 * time.Second

// setPeriods shortens those of a new client, which the public API gives no way to do.
func setPeriods(t *testing.T, client *core.Client) {
	timing := api.DefaultTiming()
	timing.Ping, timing.WatchTerm, timing.WatchGrace, timing.MaxRetry = silence/3, 2*time.Second, silence, time.Second
	requests := (*api.Client)(reflect.ValueOf(client).Elem().FieldByName("api").UnsafePointer())
	testkit.Must(t, requests.SetTiming(timing))
}

func newCluster(t *testing.T) *testkit.Cluster { return testkit.Simulated(t) }

func secondCluster(t *testing.T, _ *testkit.Cluster) *testkit.Cluster { return newCluster(t) }

// onClusterClock runs a test that starts no process, and opens no socket of its own. On the simulator it is in a bubble.
func onClusterClock(t *testing.T, test func(*testing.T)) { testkit.InBubble(t, test) }

// strike makes a fault of the network happen, and returns how long to leave it at that.
func strike(_ *testing.T, network *testkit.Network, fault string) (respite time.Duration) {
	network.Strike(testkit.Fault(fault))
	return 0
}

// components are those that a soak may kill.
func components() []string { return nil }

func hasWebSocketV5(*testing.T, *testkit.Cluster) bool { return true }

// dropHistory makes a watch that resumes from an earlier version get 410 Gone.
func dropHistory(_ *testing.T, c *testkit.Cluster) { c.Sim.ExpireWatches() }

// needsFaultControl is called first by a test that calls dropHistory, or kills components.
func needsFaultControl(t *testing.T) { t.Parallel() }
