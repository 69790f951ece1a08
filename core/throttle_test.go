package core

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
)

// busy turns away each request once, with the answer of an API server that is overloaded but without its Retry-After.
func busy() testkit.Filter {
	var seen sync.Map
	return func(w http.ResponseWriter, req *http.Request) bool {
		if _, isRepeated := seen.LoadOrStore(req.Method+req.URL.Path+req.URL.Query().Get("watch"), true); isRepeated {
			return false
		}
		http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
		return true
	}
}

func TestA429FailsNothing(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	c.StartShellPod("bb")
	client := hasty(t, c, testkit.Gateway(t, c.Config, busy()))
	client.api.Timing.Outage = client.api.Timing.Request
	_, err := client.ListPods(t.Context(), Selection{})
	testkit.Must(t, err)
	_, err = client.Exec(t.Context(), Target{Name: "bb"}, ExecOptions{Command: []string{"true"}})
	testkit.Must(t, err)
	_, err = client.Logs(t.Context(), Target{Name: "bb"}, LogOptions{})
	testkit.Must(t, err)
	watchLabelled(t, client)
}

func TestAWriteWaitsForItsTurnWhileTheServerTakesOthers(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	c.StartShellPod("bb")
	var client atomic.Pointer[Client]
	readMeanwhile := func(_ http.ResponseWriter, req *http.Request) bool {
		if req.Method != http.MethodGet {
			_, _ = client.Load().Status(t.Context(), Target{Name: "bb"})
		}
		return false
	}
	client.Store(hasty(t, c,
		testkit.Gateway(t, c.Config, readMeanwhile, throttle(http.StatusTooManyRequests, 30, new(atomic.Int32)))))
	client.Load().api.Timing.Outage = client.Load().api.Timing.Request
	_, err := client.Load().Create(t.Context(),
		[][]byte{[]byte(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}`)}, WriteOptions{})
	testkit.Must(t, err)
}

func TestAReadThatIsAlwaysPutOffIsSentElevenTimes(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	var reads atomic.Int32
	client := hasty(t, c, testkit.Gateway(t, c.Config, func(w http.ResponseWriter, req *http.Request) bool {
		if !strings.HasSuffix(req.URL.Path, "/pods/bb") {
			return false
		}
		reads.Add(1)
		w.Header().Set("Retry-After", "0")
		http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
		return true
	}))
	client.api.Timing.Outage = client.api.Timing.Request
	_, err := client.Get(t.Context(), Ref{Kind: "pods", Name: "bb"})
	if fault.KindOf(err) != fault.Unavailable || reads.Load() != 11 {
		t.Errorf("got %v after %d requests", err, reads.Load())
	}
}
