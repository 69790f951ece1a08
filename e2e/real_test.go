//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

var scenarioPatterns = []string{"../testdata/scenarios/*.star", "../testdata/scenarios/real/*.star"}

const watchSeeds = 2

// silence is how long a connection may be silent.
const silence = 15 * time.Second

// setPeriods leaves a client's periods as users have them.
func setPeriods(*testing.T, *core.Client) {}

func newCluster(t testing.TB) *testkit.Cluster {
	kubeconfig := os.Getenv("KSTAR_E2E_KUBECONFIG")
	if kubeconfig == "" {
		t.Fatal("set KSTAR_E2E_KUBECONFIG, or use make e2e")
	}
	return testkit.Real(t, kubeconfig, testkit.Images{
		Image:       cmp.Or(os.Getenv("KSTAR_E2E_IMAGE"), core.DefaultDebugImage),
		BareImage:   cmp.Or(os.Getenv("KSTAR_E2E_BARE_IMAGE"), "registry.k8s.io/pause:3.10"),
		BareCommand: strings.Fields(cmp.Or(os.Getenv("KSTAR_E2E_BARE_COMMAND"), "/pause -v")),
	})
}

// secondCluster starts another lab, which is too much work to be done beside other tests.
func secondCluster(t *testing.T, first *testkit.Cluster) *testkit.Cluster {
	lab := func(verb string) string {
		cmd := exec.Command(os.Getenv("KSTAR_E2E_LAB"), verb)
		cmd.Env, cmd.Stderr = append(os.Environ(), "LAB_PORT=16444", "LAB_DIR="), os.Stderr
		out, err := cmd.Output()
		testkit.Must(t, err)
		return strings.TrimSpace(string(out))
	}
	t.Cleanup(func() { lab("down") })
	return testkit.Real(t, lab("up"), first.Images)
}

// onClusterClock runs a test in real time.
func onClusterClock(t *testing.T, test func(*testing.T)) { test(t) }

// needsLab is called first by a test that kills components, which must not run beside others.
func needsLab(t *testing.T) {
	if os.Getenv("KSTAR_E2E_LAB") == "" {
		t.Skip("only the lab's components can be killed")
	}
}

func needsFaultControl(t *testing.T) { needsLab(t) }

// kill kills one of the lab's components, which then starts again.
func kill(t *testing.T, component string) {
	if out, err := exec.CommandContext(bounded.Context(t), os.Getenv("KSTAR_E2E_LAB"), "restart",
		component).CombinedOutput(); err != nil {
		t.Errorf("killing %s: %v: %s", component, err, out)
	}
}

// strike makes a fault of the network happen, or kills a component, and returns how long to leave it at that.
func strike(t *testing.T, network *testkit.Network, fault string) (respite time.Duration) {
	if strings.HasPrefix(fault, "kube") || fault == "containerd" {
		kill(t, fault)
		return 3 * time.Second
	}
	network.Strike(testkit.Fault(fault))
	if fault == "stall" {
		return silence + time.Second // or a close would end it before it is noticed
	}
	return 0
}

// components are those that a soak may kill.
func components() []string { return []string{"kube-apiserver", "kubelet", "containerd"} }

// hasWebSocketV5 reports whether the API server takes stdin over WebSocket, as it does from 1.30 on.
func hasWebSocketV5(t *testing.T, c *testkit.Cluster) bool {
	info, err := discovery.NewDiscoveryClientForConfigOrDie(c.Config).ServerVersion()
	testkit.Must(t, err)
	return version.MustParse(info.GitVersion).AtLeast(version.MajorMinor(1, 30))
}

// dropHistory restarts the API server, whose watch cache then begins at the present.
func dropHistory(t *testing.T, c *testkit.Cluster) {
	kill(t, "kube-apiserver")
	testkit.Eventually(t, "the API server", func() bool {
		_, err := c.Resource("v1/ConfigMap").List(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
		return err == nil
	})
}

// awaitNode waits until the node runs new pods and commands again.
func awaitNode(t *testing.T, c *testkit.Cluster, name string) {
	testkit.Eventually(t, "the API server", func() bool {
		_, err := c.Resource("v1/Pod").List(t.Context(), metav1.ListOptions{})
		return err == nil
	})
	c.StartShellPod(name)
	client := connect(t, c, c.Config)
	testkit.Eventually(t, "exec", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		_, err := client.Exec(ctx, core.Target{Name: "bb"}, core.ExecOptions{Command: []string{"true"}})
		return err == nil
	})
}

func TestAnEvictionWaitsForAPodThatGoesWithItsNamespace(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	client := connect(t, c, c.Config)
	expect(t, c, 0, ``, "run", "-e", `k8s.delete("namespace", "`+c.Namespace+`", wait = False)`)
	testkit.Must(t, client.Evict(bounded.Context(t), bb))
	_, err := client.Status(bounded.Context(t), bb)
	wantError(t, err, core.KindNotFound, "bb")
}
