package core

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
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
	_, err := client.ListPods(bounded.Context(t), Selection{})
	testkit.Must(t, err)
	_, err = client.Exec(bounded.Context(t), Target{Name: "bb"}, ExecOptions{Command: []string{"true"}})
	testkit.Must(t, err)
	_, err = client.Logs(bounded.Context(t), Target{Name: "bb"}, LogOptions{})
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
			_, _ = client.Load().Status(bounded.Context(t), Target{Name: "bb"})
		}
		return false
	}
	client.Store(hasty(t, c,
		testkit.Gateway(t, c.Config, readMeanwhile, throttle(http.StatusTooManyRequests, 30, new(atomic.Int32)))))
	_, err := client.Load().Create(bounded.Context(t),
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
	_, err := client.Get(bounded.Context(t), Ref{Kind: "pods", Name: "bb"})
	if fault.KindOf(err) != fault.Unavailable || reads.Load() != 11 {
		t.Errorf("got %v after %d requests", err, reads.Load())
	}
}
