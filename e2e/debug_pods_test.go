//go:build unix

package e2e

import (
	"os"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

func wantOnlyPod(t *testing.T, c *testkit.Cluster, name string) {
	t.Helper()
	pods, err := c.Resource("v1/Pod").List(t.Context(), metav1.ListOptions{})
	testkit.Must(t, err)
	for _, pod := range pods.Items {
		wantEqual(t, pod.GetName(), name)
	}
}

func nodeOf(t *testing.T, c *testkit.Cluster) string {
	pod, err := connect(t, c, c.Config).Status(bounded.Context(t), bb)
	testkit.Must(t, err)
	return "node/" + pod.Node
}

func TestDebugPodsAreDeletedHoweverTheRunEnds(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.StartShellPod("bb")
	node := nodeOf(t, c)
	expect(t, c, 0, `^2\n$`, "run", "-e", `pod.debug("bb", ["true"], copy = True); print(len(pod.list()))`)
	expect(t, c, 1, `oops`, "run", "--debug-image", c.Image, "-e",
		`pod.debug("`+node+`", ["sleep", "600"], wait = False); fail("oops")`)
	wantOnlyPod(t, c, "bb")

	const waits = "echo started; sleep 600"
	for _, args := range [][]string{
		{"debug", "bb", "--copy-to", "twin", "--", "sh", "-c", waits},
		{"debug", node, "--image", c.Image, "--", "sh", "-c", waits},
		{"run", "-e", `pod.debug("bb", "` + waits + `", copy = True, echo = True)`},
		{"run", "-e", `pod.exec(pod.debug_session("bb", copy = True), "` + waits + `", echo = True)`},
	} {
		cmd, out := command(t, c, c.Config, "kstar", args...), &buffer{}
		cmd.Stdout, cmd.Stderr = out, out
		testkit.Must(t, cmd.Start())
		out.await(t, "started\n")
		testkit.Must(t, cmd.Process.Signal(os.Interrupt))
		wantEqual(t, exitStatus(cmd.Wait()), 130)
		wantOnlyPod(t, c, "bb")
	}
}
