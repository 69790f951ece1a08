//go:build e2e

package e2e

import (
	"testing"

	"github.com/kstar-run/kstar/internal/testkit"
)

// make matrix runs this one too.
func TestStackGivesATerminal(t *testing.T) {
	t.Parallel()
	useTerminal(t, newTerminalRoute(t), "exec", "--transport", *transport, "-it", "bb", "--", "sh")
}

func TestAFullScreenProgram(t *testing.T) {
	t.Parallel()
	r := newTerminalRoute(t)
	s := r.start(t, "exec", "-it", "bb", "--", "vi", "/tmp/note")
	s.AwaitRaw()
	s.Press("", "\x1b[?1049h", "/tmp/note") // the alternate screen
	s.Press("ihello", "hello")
	s.Press("\x1b", "- /tmp/note")
	s.Press(":wq\r", "\x1b[?1049l")
	s.WantStatus(0)
	expect(t, r.Cluster, 0, `^hello\n$`, "exec", "bb", "--", "cat", "/tmp/note")
}

func TestATerminalInADebugContainer(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	r := terminalRoute{c, c.Config}
	useTerminal(t, r, "debug", "-it", "--image", c.Image, "bare", "--", "sh")

	s := r.start(t, "debug", "-it", "--image", c.Image, "bb", "--", "sh", "-c", "echo quick; exit 4")
	s.Press("", "quick")
	s.WantStatus(4)

	s = awaitShell(r.start(t, "run", "--debug-image", c.Image, "-e", `pod.shell("bare")`))
	s.Press("exit 5\r", "debug container")
	s.WantStatus(5)
}

func TestObjectsOnATerminalAreKubectlsTable(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.Create(`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {clusterIP: None, ports: [{port: 80}]}}`)
	s := testkit.StartOnScreen(t, command(t, c, c.Config, "kstar", "run", "-e", `exit(0, k8s.list("svc"))`))
	s.Press("", "NAME   TYPE        CLUSTER-IP   EXTERNAL-IP   PORT(S)   AGE\r\nweb    ClusterIP   None         <none>        80/TCP ")
	s.WantStatus(0)
	expect(t, c, 0, `^\{"`, "run", "-e", `exit(0, k8s.list("svc"))`)
}
