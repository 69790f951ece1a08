package e2e

import (
	"bytes"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/runtime"
)

// gatedScript makes one change, waits for the ConfigMap gate, and makes two more, of which one is deferred.
const gatedScript = "../testdata/locks/runbooks/gated.star"

// startGated returns once the run is waiting at its gate.
func startGated(t *testing.T, c *testkit.Cluster, config *rest.Config, recovery runtime.Recovery) *runner {
	r := startRun(t, c, config, runFlags{script: gatedScript, name: "a", recovery: recovery})
	r.await(t, "at the gate")
	return r
}

func openGate(c *testkit.Cluster) {
	c.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: gate}}")
}

// changesMade returns those of gatedScript, sorted.
func changesMade(t *testing.T, c *testkit.Cluster) string {
	list, err := c.Resource("v1/ConfigMap").List(t.Context(), metav1.ListOptions{LabelSelector: "change"})
	testkit.Must(t, err)
	var names []string
	for _, item := range list.Items {
		names = append(names, item.GetLabels()["change"])
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func lockTest(t *testing.T, test func(*testing.T, *testkit.Cluster)) {
	t.Parallel()
	onClusterClock(t, func(t *testing.T) { test(t, newCluster(t)) })
}

func TestTwentyRunsThatWaitHaveOneHolderAtATime(t *testing.T) {
	lockTest(t, func(t *testing.T, c *testkit.Cluster) {
		var runs []*runner
		for range 20 {
			runs = append(runs, startRun(t, c, c.Config, runFlags{script: "../testdata/locks/runbooks/alone.star", name: "a"}))
		}
		for _, r := range runs {
			r.want(t, 0, ``)
		}
		wantEqual(t, read(t, c, leaseKind, "a") == nil, true)
	})
}

// wantOneToGoOn starts runs at once. All but one must end as a conflict while that one is at its gate.
func wantOneToGoOn(t *testing.T, c *testkit.Cluster, count int, recovery runtime.Recovery) {
	statuses, gaveWay := make(chan int, count), regexp.MustCompile(`error \(conflict\).* held by a run that is alive`)
	for range count {
		r := startRun(t, c, c.Config, runFlags{script: gatedScript, name: "a", recovery: recovery})
		go func() {
			status := <-r.ended
			if status != 0 && !gaveWay.MatchString(r.report()) {
				t.Error(r.report())
			}
			statuses <- status
		}()
	}
	all := runner{ended: statuses}
	for range count - 1 {
		wantEqual(t, all.wait(t), 1)
	}
	openGate(c)
	wantEqual(t, all.wait(t), 0)
	wantEqual(t, changesMade(t, c), "deferred first second")
}

func TestOfTwentyRunsThatStartAtOnceOneDoes(t *testing.T) {
	lockTest(t, func(t *testing.T, c *testkit.Cluster) { wantOneToGoOn(t, c, 20, "") })
}

func TestOfTwoThatResumeAtOnceOneDoes(t *testing.T) {
	lockTest(t, func(t *testing.T, c *testkit.Cluster) {
		first := startGated(t, c, c.Config, "")
		first.signal(syscall.SIGKILL)
		first.wait(t)
		wantOneToGoOn(t, c, 2, runtime.Resume)
	})
}

// wantReplaced has another run go on for a holder that cannot renew, and then wakes that holder with its gate open.
func wantReplaced(t *testing.T, c *testkit.Cluster, holder *runner, wake func()) {
	successor := startGated(t, c, c.Config, runtime.Resume)
	openGate(c)
	successor.want(t, 0, ``)
	wake()
	holder.want(t, 1, `conflict.*has lost the lock`)
	wantEqual(t, changesMade(t, c), "deferred first second")
	wantEqual(t, read(t, c, leaseKind, "a") == nil, true)
}

func TestAHolderThatIsCutOffAndReplacedStartsNoChange(t *testing.T) {
	lockTest(t, func(t *testing.T, c *testkit.Cluster) {
		network := testkit.NewNetwork(t, c.Config)
		holder := startGated(t, c, network.Config, "")
		network.SetDown(true)
		wantReplaced(t, c, holder, func() { network.SetDown(false) })
	})
}

func TestAHolderThatIsOnlyCutOffGoesOn(t *testing.T) {
	lockTest(t, func(t *testing.T, c *testkit.Cluster) {
		network := testkit.NewNetwork(t, c.Config)
		holder := startGated(t, c, network.Config, "")
		network.SetDown(true)
		openGate(c)
		time.Sleep(2 * time.Minute) // the length of the outage is what is tested
		network.SetDown(false)
		holder.want(t, 0, `cannot be renewed`)
		wantEqual(t, changesMade(t, c), "deferred first second")
	})
}

// withWrongClock returns a way to the cluster on which each time that a run writes is off by so much.
func withWrongClock(t *testing.T, config *rest.Config, offset time.Duration) *rest.Config {
	const layout = "2006-01-02T15:04"
	minutes := regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d`)
	return testkit.Gateway(t, config, func(_ http.ResponseWriter, req *http.Request) bool {
		body, _ := io.ReadAll(req.Body) // one that is cut short is refused by the server
		req.Body = io.NopCloser(bytes.NewReader(minutes.ReplaceAllFunc(body, func(text []byte) []byte {
			written, _ := time.Parse(layout, string(text))
			return written.Add(offset).AppendFormat(nil, layout)
		})))
		return false
	})
}

func TestAWrongClockChangesNothing(t *testing.T) {
	t.Parallel()
	for _, offset := range []time.Duration{time.Hour, -time.Hour, -13 * time.Hour} {
		t.Run(offset.String(), func(t *testing.T) {
			lockTest(t, func(t *testing.T, c *testkit.Cluster) {
				holder := startGated(t, c, withWrongClock(t, c.Config, offset), "")
				resume := runFlags{script: gatedScript, name: "a", recovery: runtime.Resume}
				startRun(t, c, c.Config, resume).want(t, 1, `held by a run that is alive`)
				holder.signal(syscall.SIGKILL)
				holder.wait(t)
				openGate(c)
				startRun(t, c, c.Config, resume).want(t, 0, `skipping the step`)
				wantEqual(t, changesMade(t, c), "deferred first second")
			})
		})
	}
}
