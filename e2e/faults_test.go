//go:build e2e

package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/testkit"
)

var withKubectl = flag.Bool("kubectl", false, "also show what kubectl reports under each fault")

// doomed is still running at every fault, and would then end with 7.
const doomed = "echo started; sleep 600; exit 7"

// resumable names the contenders that start last, and whose commands sleep only until the fault has struck.
const resumable = "resumable kstar"

// A contender is one way to run the doomed command.
type contender struct {
	name    string
	command func(*testing.T, *testkit.Cluster, *rest.Config) *exec.Cmd
}

func kstarWith(over, arguments string) func(*testing.T, *testkit.Cluster, *rest.Config) *exec.Cmd {
	return func(t *testing.T, c *testkit.Cluster, config *rest.Config) *exec.Cmd {
		return command(t, c, config, "kstar", "run", "--transport", over, "-e",
			fmt.Sprintf(`pod.exec("bb", ["sh", "-c", %q], echo = True%s)`, doomed, arguments))
	}
}

func kstarExec(args ...string) func(*testing.T, *testkit.Cluster, *rest.Config) *exec.Cmd {
	return func(t *testing.T, c *testkit.Cluster, config *rest.Config) *exec.Cmd {
		return command(t, c, config, "kstar", append([]string{"exec", "--transport", *transport, "bb"}, args...)...)
	}
}

func kubectlWith(webSockets bool) func(*testing.T, *testkit.Cluster, *rest.Config) *exec.Cmd {
	return func(t *testing.T, c *testkit.Cluster, config *rest.Config) *exec.Cmd {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		t.Cleanup(cancel)
		cmd := exec.CommandContext(ctx, "kubectl", "--kubeconfig", testkit.WriteKubeconfig(t, c.Kubeconfig(config)),
			"--cache-dir", t.TempDir(), "exec", "bb", "--", "sh", "-c", doomed)
		cmd.Env = append(os.Environ(), fmt.Sprint("KUBECTL_REMOTE_COMMAND_WEBSOCKETS=", webSockets))
		return cmd
	}
}

// TestFaults also prints the table in docs/guarantees.md.
func TestFaults(t *testing.T) {
	needsLab(t)
	c := withPods(t)
	contenders := []contender{
		{"kstar (" + *transport + ")", kstarWith(*transport, "")},
		{"kstar (WebSocket v4)", kstarWith("websocket", "")},
	}
	contenders = append(contenders, contender{"kstar exec", kstarExec("--", "sh", "-c", doomed)},
		contender{"kstar exec -i", kstarExec("-i", "--", "sh", "-c", doomed)})
	if hasWebSocketV5(t, c) { // through the API server's translator
		contenders = append(contenders, contender{"kstar (WebSocket v5)", kstarWith("websocket", `, stdin = ""`)})
	}
	if *withKubectl {
		contenders = append(contenders, contender{"kubectl (WebSocket v5)", kubectlWith(true)},
			contender{"kubectl (SPDY)", kubectlWith(false)})
	}
	contenders = append(contenders,
		contender{resumable, func(t *testing.T, c *testkit.Cluster, config *rest.Config) *exec.Cmd {
			return command(t, c, config, "kstar", "run", "--transport", *transport, "-e",
				`pod.exec("bb", "echo started; sleep 10; exit 7", echo = True, resumable = True)`)
		}}, contender{resumable + " exec", kstarExec("--resumable", "--", "sh", "-c", "echo started; sleep 10; exit 7")})
	servePage(t, c)
	checksum := makeLargeFile(t, c)
	table := "| fault |"
	for _, contender := range contenders {
		table += " " + contender.name + " |"
	}
	for _, fault := range []string{"close", "reset", "stall", "kube-apiserver", "kubelet", "containerd"} {
		network := testkit.NewNetwork(t, c.Config)
		strike, heal := func() { network.Strike(testkit.Fault(fault)) }, func() {}
		if strings.HasPrefix(fault, "kube") || fault == "containerd" {
			strike, heal = func() { kill(t, fault) }, func() { awaitNode(t, c, "after-"+fault) }
		}
		others := startBystanders(t, c, network.Config, fault)
		finishDownload := holdDownload(t, c, network.Config, checksum)
		var downloading sync.WaitGroup
		cells := outcomes(t, c, network.Config, contenders, func() {
			strike()
			downloading.Go(finishDownload)
			others.release(t)
		})
		downloading.Wait()
		table += "\n| " + fault + " | " + strings.Join(cells, " | ") + " |"
		heal()
		others.check(t)
	}
	t.Log("\n" + table)
}

// outcomes strikes once all contenders have started, and returns how each ended.
func outcomes(t *testing.T, c *testkit.Cluster, config *rest.Config, contenders []contender, strike func()) []string {
	commands, outputs := make([]*exec.Cmd, len(contenders)), make([]buffer, len(contenders))
	for i, contender := range contenders {
		commands[i] = contender.command(t, c, config)
		commands[i].Stdout, commands[i].Stderr = &outputs[i], &outputs[i]
		testkit.Must(t, commands[i].Start())
		outputs[i].await(t, "started\n")
	}
	struck := time.Now()
	strike()

	cells := make([]string, len(contenders))
	var waiting sync.WaitGroup
	for i, contender := range contenders {
		waiting.Go(func() {
			status := exitStatus(commands[i].Wait())
			cells[i] = fmt.Sprintf("%d after %.0f s", status, time.Since(struck).Seconds())
			if status < 0 {
				cells[i] = "hangs"
			}
			if strings.HasPrefix(contender.name, "kstar") &&
				(status != 255 || !strings.Contains(outputs[i].String(), "error (lost)")) {
				t.Errorf("%s exited with %d, want lost:\n%s", contender.name, status, &outputs[i])
			}
			if strings.HasPrefix(contender.name, resumable) &&
				(status != 7 || !strings.Contains(outputs[i].String(), "is connected again")) {
				t.Errorf("%s exited with %d, want 7 after connecting again:\n%s", contender.name, status, &outputs[i])
			}
		})
	}
	waiting.Wait()
	return cells
}
