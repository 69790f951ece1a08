//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// These tests hold the statements of docs/compatibility.md, whose answers depend on the stack.

func processesIn(t *testing.T, client *core.Client) string {
	result, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{Command: []string{"ps", "-o", "stat,args"}})
	testkit.Must(t, err)
	return result.Stdout
}

func containerRuntime(t *testing.T, c *testkit.Cluster) string {
	nodes, err := c.Resource("v1/Node").List(t.Context(), metav1.ListOptions{})
	testkit.Must(t, err)
	name, _, _ := unstructured.NestedString(nodes.Items[0].Object, "status", "nodeInfo", "containerRuntimeVersion")
	return name
}

func TestStackDecidesWhatBecomesOfACommandThatIsCutOff(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	network, witness := testkit.NewNetwork(t, c.Config), connect(t, c, c.Config)
	// It tells that it has outlived the cut only when it is asked to.
	const script = `echo $$ >/tmp/%s.pid; echo started; until [ -e /tmp/asked ]; do sleep 0.1; done; touch /tmp/%[1]s`
	for _, options := range []core.ExecOptions{
		{Script: fmt.Sprintf(script, "string")},
		{Command: []string{"sh", "-c", fmt.Sprintf(script, "argv")}},
	} {
		options.EchoStdout = testkit.OnOutput(func() { network.Strike(testkit.Close) })
		_, err := connect(t, c, network.Config).Exec(bounded.Context(t), bb, options)
		wantError(t, err, core.KindLost, "may still be running")
	}
	holds := func(condition string) func() bool {
		return func() bool {
			_, err := witness.Exec(bounded.Context(t), bb, core.ExecOptions{Script: condition})
			return err == nil
		}
	}
	if strings.HasPrefix(containerRuntime(t, c), "containerd://2.") {
		testkit.Eventually(t, "argv to be killed", holds("! kill -0 $(cat /tmp/argv.pid)"))
		testkit.Eventually(t, "the string to run on", holds("touch /tmp/asked; test -e /tmp/string -a ! -e /tmp/argv"))
	} else {
		testkit.Eventually(t, "both to run on", holds("touch /tmp/asked; test -e /tmp/string -a -e /tmp/argv"))
	}
}

func TestStackKeepsNoZombieOfAStartedCommand(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	client := connect(t, c, c.Config)
	for i := range 3 {
		process, err := client.Start(bounded.Context(t), bb, core.StartOptions{ID: fmt.Sprint("run-", i), Script: "sleep 1"})
		testkit.Must(t, err)
		_, err = process.Wait(bounded.Context(t), core.WaitOptions{})
		testkit.Must(t, err)
		testkit.Must(t, process.Discard(bounded.Context(t)))
	}
	var left string
	defer func() { t.Log(left) }()
	testkit.Eventually(t, "only the container's own process and ps", func() bool {
		left = processesIn(t, client)
		return strings.Count(left, "\n") == 3
	})
}

func TestStackTakesALongCommandLineOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	c, word := withPods(t), strings.Repeat("x", 20_000)
	result, err := connect(t, c, c.Config).Exec(bounded.Context(t), bb, core.ExecOptions{Command: []string{"echo", word}})
	if os.Getenv("KSTAR_E2E_SHORT_URLS") != "" {
		wantError(t, err, core.KindLimit, "on stdin")
		return
	}
	testkit.Must(t, err)
	wantEqual(t, result.Stdout, word+"\n")
}

func TestStackTakesStdinOverWebSocketOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	client, _ := connectOver(t, c, c.Config, core.TransportWebSocket)
	result, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{Command: []string{"cat"}, Stdin: strings.NewReader("in")})
	if !hasWebSocketV5(t, c) {
		wantError(t, err, core.KindUnavailable, "does not take over WebSocket")
		return
	}
	testkit.Must(t, err)
	wantEqual(t, result.Stdout, "in")
}

// Where the matrix has put Tailscale's recorder in front, this also reads the recordings.
func TestStackGivesTrueCodesOnEitherTransport(t *testing.T) {
	t.Parallel()
	c, recordings := withPods(t), os.Getenv("KSTAR_E2E_RECORDINGS")
	for _, over := range []core.Transport{core.TransportWebSocket, core.TransportAuto} {
		client, _ := connectOver(t, c, c.Config, over)
		var outputs []string
		for code := range 50 {
			// The recording has the command line too, so that must not hold the output as it is.
			script := fmt.Sprintf("echo %s-%s-$((%d + 1000)); exit %[3]d", c.Namespace, over, code)
			output := fmt.Sprintf("%s-%s-%d", c.Namespace, over, code+1000)
			options := []core.ExecOptions{{Script: script}, {Command: []string{"sh", "-c", script}}}[code%2]
			result, err := client.Exec(bounded.Context(t), bb, options)
			if recordings != "" && over == core.TransportAuto && result != nil && result.ExitCode < 0 {
				wantError(t, err, core.KindLost, "TransportWebSocket") // it has dropped a frame of SPDY
				continue
			}
			if result == nil || result.ExitCode != code || result.Stdout != output+"\n" {
				t.Fatalf("over %s, got %+v and %v, want the code %d", over, result, err, code)
			}
			outputs = append(outputs, output)
		}
		t.Logf("over %s, %d of 50 commands had an outcome", over, len(outputs))
		if recordings != "" {
			wantRecorded(t, recordings, outputs)
		}
	}
}

func wantRecorded(t *testing.T, folder string, outputs []string) {
	files, _ := filepath.Glob(filepath.Join(folder, "*.cast"))
	recorded, sample := map[string]bool{}, regexp.MustCompile(`kstar-test-\w+-\w+-\d+`)
	for _, file := range files {
		content, err := os.ReadFile(file)
		testkit.Must(t, err)
		for _, output := range sample.FindAll(content, -1) {
			recorded[string(output)] = true
		}
	}
	wantEqual(t, len(outputs) > 0, true)
	for _, output := range outputs {
		if !recorded[output] {
			t.Errorf("no recording has %s", output)
		}
	}
}
