package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

const configMap = "v1/ConfigMap"

func createWatched(c *testkit.Cluster, name string) types.UID {
	return c.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {watched: 'yes'}}}", name).GetUID()
}

func startWatch(t *testing.T, client *core.Client) *core.Watch {
	watch, err := client.Watch(bounded.Context(t), "cm",
		core.WatchOptions{Selection: core.Selection{Labels: "watched=yes"}, Timeout: 5 * time.Minute})
	testkit.Must(t, err)
	t.Cleanup(watch.Close)
	return watch
}

// eventsUpTo returns the events before the one for the object named last.
func eventsUpTo(t *testing.T, watch *core.Watch, last string) []core.Event {
	t.Helper()
	var events []core.Event
	for event := range watch.Events() {
		if event.Object.Name == last {
			return events
		}
		events = append(events, event)
	}
	t.Fatalf("the watch ended before %s: %v", last, watch.Err())
	return nil
}

// A history makes random changes, and remembers what really happened.
type history struct {
	cluster    *testkit.Cluster
	random     *rand.Rand
	live       map[string]types.UID
	matching   map[types.UID]bool
	departures map[types.UID][]core.EventType
}

func newHistory(c *testkit.Cluster, seed uint64) *history {
	return &history{
		cluster: c, random: rand.New(rand.NewPCG(seed, 0)),
		live: map[string]types.UID{}, matching: map[types.UID]bool{}, departures: map[types.UID][]core.EventType{},
	}
}

func (h *history) change(step int) {
	name := fmt.Sprint("object-", h.random.IntN(5))
	uid, exists := h.live[name]
	depart := func(how core.EventType) {
		if h.matching[uid] {
			h.departures[uid] = append(h.departures[uid], how)
		}
		delete(h.matching, uid)
	}
	switch action := h.random.IntN(4); {
	case !exists:
		h.live[name] = createWatched(h.cluster, name)
		h.matching[h.live[name]] = true
	case action == 0:
		h.cluster.Delete(configMap, name)
		delete(h.live, name)
		depart(core.Deleted)
	case action == 1:
		h.cluster.Patch(configMap, name, fmt.Sprintf("{data: {step: '%d'}}", step))
	case h.matching[uid]:
		h.cluster.Patch(configMap, name, "{metadata: {labels: {watched: 'no'}}}")
		depart(core.Unmatched)
	default:
		h.cluster.Patch(configMap, name, "{metadata: {labels: {watched: 'yes'}}}")
		h.matching[uid] = true
	}
}

// replay returns the resource version of each object that the events leave in the set.
func (h *history) replay(t *testing.T, events []core.Event) map[types.UID]string {
	state, seen := map[types.UID]string{}, map[string]bool{}
	for _, event := range events {
		uid := event.Object.UID
		previous, known := state[uid]
		identity := fmt.Sprint(event.Type, uid, event.Object.ResourceVersion)
		switch {
		case known == (event.Type == core.Added), known && event.Old.ResourceVersion != previous,
			seen[identity] && !event.Resynced:
			t.Fatalf("%s of %s does not follow from the events before it", event.Type, event.Object.Name)
		case event.Type == core.Added || event.Type == core.Modified:
			state[uid] = event.Object.ResourceVersion
		case event.Type == core.Deleted && h.live[event.Object.Name] == uid:
			t.Fatalf("%s is said to be deleted, and exists", event.Object.Name)
		case !event.Resynced && !slices.Contains(h.departures[uid], event.Type):
			t.Fatalf("%s is said to be %s, but left by %v", event.Object.Name, event.Type, h.departures[uid])
		default:
			delete(state, uid)
		}
		seen[identity] = true
	}
	return state
}

// presentState returns the resource version of each object that is in the set, as the cluster says.
func (h *history) presentState(t *testing.T) map[types.UID]string {
	list, err := h.cluster.Resource(configMap).List(t.Context(), metav1.ListOptions{LabelSelector: "watched=yes"})
	testkit.Must(t, err)
	state := map[types.UID]string{}
	for _, item := range list.Items {
		if strings.HasPrefix(item.GetName(), "object-") {
			state[item.GetUID()] = item.GetResourceVersion()
		}
	}
	return state
}

func TestReplayingAWatchGivesTheClustersState(t *testing.T) {
	needsFaultControl(t)
	for seed := range uint64(watchSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			needsFaultControl(t)
			onClusterClock(t, func(t *testing.T) { replayRandomHistory(t, seed) })
		})
	}
}

func replayRandomHistory(t *testing.T, seed uint64) {
	c := newCluster(t)
	network := testkit.NewNetwork(t, c.Config)
	watch := startWatch(t, connect(t, c, network.Config))
	h := newHistory(c, seed)

	var events []core.Event
	const rounds, steps = 6, 20
	expiringRound := h.random.IntN(rounds)
	for round := range rounds {
		network.SetDown(round == expiringRound || h.random.IntN(3) == 0)
		for step := range steps {
			h.change(round*steps + step)
			if h.random.IntN(8) == 0 {
				network.Strike([]testkit.Fault{testkit.Close, testkit.Reset}[h.random.IntN(2)])
			}
		}
		marker := fmt.Sprint("round-", round) // sorts last, as a resync goes by name
		createWatched(c, marker)
		if round == expiringRound {
			dropHistory(t, c)
		}
		network.SetDown(false)
		events = append(events, eventsUpTo(t, watch, marker)...)

		if got, want := h.replay(t, events), h.presentState(t); !maps.Equal(got, want) {
			t.Fatalf("after round %d the events give %v, and the cluster has %v", round, got, want)
		}
	}
	if !slices.ContainsFunc(events, func(e core.Event) bool { return e.Resynced }) {
		t.Error("the history never expired")
	}
}

func TestAResyncReportsOnlyTheDifference(t *testing.T) {
	needsFaultControl(t)
	onClusterClock(t, func(t *testing.T) {
		c := newCluster(t)
		uids := map[types.UID]string{}
		for _, name := range []string{"replaced", "unchanged", "unlabelled", "y-listed"} {
			uids[createWatched(c, name)] = "old " + name
		}
		network := testkit.NewNetwork(t, c.Config)
		client, log := connectWithLog(t, c, network.Config)
		watch := startWatch(t, client)
		eventsUpTo(t, watch, "y-listed")

		network.SetDown(true)
		log.await(t, "lost the watch of configmaps")
		c.Delete(configMap, "replaced")
		uids[createWatched(c, "replaced")] = "new replaced"
		c.Patch(configMap, "unlabelled", "{metadata: {labels: null}}")
		createWatched(c, "z-done")
		dropHistory(t, c)
		network.SetDown(false)

		var got []string
		for _, event := range eventsUpTo(t, watch, "z-done") {
			got = append(got, fmt.Sprint(event.Type, " ", uids[event.Object.UID], " ", event.Resynced))
		}
		wantEqual(t, strings.Join(got, ", "),
			"DELETED old replaced true, UNMATCHED old unlabelled true, ADDED new replaced true")
	})
}

func TestASilentWatchStillDeliversOnce(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"h2", "http/1.1"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t)
			network := testkit.NewNetwork(t, c.Config)
			network.Config.NextProtos = []string{protocol}
			watch := startWatch(t, connect(t, c, network.Config))
			createWatched(c, "before")
			eventsUpTo(t, watch, "before")

			network.Strike(testkit.Stall)
			struck := time.Now()
			createWatched(c, "unheard")
			wantEqual(t, len(eventsUpTo(t, watch, "unheard")), 0)
			t.Logf("the change arrived after %s", time.Since(struck).Round(time.Second))
			createWatched(c, "after")
			wantEqual(t, len(eventsUpTo(t, watch, "after")), 0)
		})
	}
}
