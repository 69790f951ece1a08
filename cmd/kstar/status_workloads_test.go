package main

import (
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// stderrOfStatus runs kstar status, which must succeed and list the pod bb.
func stderrOfStatus(t *testing.T, c *testkit.Cluster, config *rest.Config) string {
	var stderr strings.Builder
	cmd := exec.CommandContext(bounded.Context(t), "kstar", "status")
	cmd.Env = append(os.Environ(), "KUBERC=off", "KUBECONFIG="+testkit.WriteKubeconfig(t, c.Kubeconfig(config)))
	cmd.Stderr = &stderr
	if table, err := cmd.Output(); err != nil || !strings.Contains(string(table), " bb ") {
		t.Fatalf("got %v, and the table %q\n%s", err, table, &stderr)
	}
	return stderr.String()
}

func TestStatusSaysNothingMoreToWhoeverMayListOnlyPods(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	c.StartShellPod("bb")
	for _, resource := range []string{"events", "deployments"} {
		testkit.Must(t, c.Sim.Refuse(sim.Refusal{Resource: resource}))
	}
	if said := stderrOfStatus(t, c, c.Config); said != "" {
		t.Errorf("got %q on stderr, want nothing", said)
	}
}

func TestStatusDoesNotWaitForEventsThatNeverCome(t *testing.T) {
	t.Parallel()
	c := testkit.Simulated(t)
	c.StartShellPod("bb")
	config := testkit.Gateway(t, c.Config, func(_ http.ResponseWriter, req *http.Request) bool {
		isHeld := strings.HasSuffix(req.URL.Path, "/events")
		if isHeld {
			<-req.Context().Done()
		}
		return isHeld
	})
	if said := stderrOfStatus(t, c, config); !strings.Contains(said, "the cluster had not answered") {
		t.Errorf("got %q on stderr, want it to say that the check was given up", said)
	}
}
