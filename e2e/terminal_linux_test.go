package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/testkit"
)

const ctrlC, ctrlD = "\x03", "\x04"

// A terminalRoute is a cluster with the pod bb, and a way to it on which commands can have a terminal.
type terminalRoute struct {
	*testkit.Cluster
	config *rest.Config
}

func newTerminalRoute(t *testing.T) terminalRoute {
	c := newCluster(t)
	c.StartShellPod("bb")
	if c.Sim == nil {
		return terminalRoute{c, c.Config}
	}
	filter, _ := testkit.RunOnHost(t, "sh") // the simulator has no terminals
	return terminalRoute{c, testkit.Gateway(t, c.Config, filter)}
}

func (r terminalRoute) start(t *testing.T, args ...string) *testkit.Screen {
	return testkit.StartOnScreen(t, command(t, r.Cluster, r.config, "kstar", args...))
}

// awaitShell returns once a shell answers.
func awaitShell(s *testkit.Screen) *testkit.Screen {
	s.AwaitRaw()
	s.Press("echo $((6 * 7))th\r", "42th")
	return s
}

// useTerminal goes through what a user does in a shell, each time in a new one that open starts.
func useTerminal(t *testing.T, r terminalRoute, args ...string) {
	open := func(t *testing.T) *testkit.Screen { return awaitShell(r.start(t, args...)) }
	t.Run("resize, Ctrl-C and exit 7", func(t *testing.T) {
		s := open(t)
		const awaitSize = `until [ "$(stty size)" = "%s" ]; do sleep 0.1; done; echo si''zed` + "\r"
		s.Press(strings.Replace(awaitSize, "%s", "40 200", 1), "sized")
		s.Resize(31, 97)
		s.Press(strings.Replace(awaitSize, "%s", "31 97", 1), "sized")
		s.Press(`sh -c 'echo sl""eeping; exec sleep 600'; echo done`+"\r", "sleeping")
		s.Press(ctrlC, "^C")
		s.Press("echo al''ive; exit 7\r", "alive", "code 7")
		s.WantStatus(7)
	})
	t.Run("Ctrl-D", func(t *testing.T) {
		s := open(t)
		s.Press("PS1=re''ady:\r", "ready:")
		s.Press(ctrlD)
		s.WantStatus(0)
	})
	t.Run("SIGTERM", func(t *testing.T) {
		s := open(t)
		s.Signal(syscall.SIGTERM)
		s.Press("", "stopped by SIGTERM")
		s.WantStatus(143)
	})
	t.Run("a cut", func(t *testing.T) {
		network := testkit.NewNetwork(t, r.config)
		s := awaitShell(terminalRoute{r.Cluster, network.Config}.start(t, args...))
		network.Strike(testkit.Close)
		s.Press("", "error (lost)")
		s.WantStatus(255)
	})
}

func TestATerminal(t *testing.T) {
	t.Parallel()
	routes := map[string]route{"relay": func(t *testing.T, config *rest.Config) *rest.Config {
		return testkit.Gateway(t, config, testkit.Relay(t, config, 0))
	}}
	maps.Copy(routes, protocols)
	for name, route := range routes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newTerminalRoute(t)
			r.config = route(t, r.config)
			useTerminal(t, r, "exec", "-it", "bb", "--", "sh")

			s := r.start(t, "exec", "-it", "bb", "--", "sh", "-c", "echo started; exec sleep 600")
			s.AwaitRaw()
			s.Press("", "started")
			s.Press(ctrlC)
			s.WantStatus(130)
		})
	}
}

func TestSIGQUITRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	s := awaitShell(newTerminalRoute(t).start(t, "exec", "-it", "bb", "--", "sh"))
	s.Signal(syscall.SIGQUIT)
	s.WantStatus(2)
}

func TestVariablesOnATerminalAreNotShown(t *testing.T) {
	t.Parallel()
	value := strings.Repeat("s3cret\n", 1000)
	s := newTerminalRoute(t).start(t, "exec", "-it", "--env", "A="+value, "bb", "--",
		"sh", "-c", `echo "has ${#A}"; read -r line; echo "got $line"`)
	s.Press("", "has 7000\r")
	s.Press("typed\r", "typed", "got typed")
	s.WantStatus(0)
	if strings.Contains(s.All(), "s3cret") {
		t.Error("the value was shown")
	}
}

func TestPodShell(t *testing.T) {
	t.Parallel()
	r := newTerminalRoute(t)
	useTerminal(t, r, "run", "-e", `pod.shell("bb", ["sh"])`)

	audit := filepath.Join(t.TempDir(), "audit")
	s := r.start(t, "run", "--audit", audit, "-e",
		`confirm("First?"); code = pod.shell("bb", check = False).exit_code; print(code, confirm("Then?"))`)
	s.Press("", "First?")
	s.Press("y\r")
	awaitShell(s).Press("exit 3\r", "Then?")
	s.Press("y\r", "3 True")
	s.WantStatus(0)
	if lines, _ := os.ReadFile(audit); !strings.Contains(string(lines), `"exitCode":3`) {
		t.Errorf("the audit log has:\n%s", lines)
	}

	for _, flag := range []string{"--read-only", "--allow-namespace=other"} {
		s = r.start(t, "run", flag, "-e", `pod.shell("bb")`)
		s.Press("", "error (denied)", "is not allowed")
		s.WantStatus(1)
	}
	expect(t, r.Cluster, 1, `needs a terminal`, "run", "-e", `pod.shell("bb")`)
}
