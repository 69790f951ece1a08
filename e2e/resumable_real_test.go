//go:build e2e

package e2e

import (
	"flag"
	"io"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

var soakRuns = flag.Int("runs", 16, "how many long resumable commands run under random faults")

func TestLongResumableCommandsLeaveNothingBehind(t *testing.T) {
	needsLab(t)
	c := withPods(t)
	faults := strings.Fields(strings.Repeat("close reset ", 5) + "stall kube-apiserver kubelet containerd")
	soak(t, c, c.Config, *soakRuns, faults)
	awaitNode(t, c, "afterwards")

	client := connect(t, c, c.Config)
	var left string
	defer func() { t.Log("left in the container:\n" + left) }()
	testkit.Eventually(t, "the container to be empty", func() bool {
		left = ""
		for _, look := range []string{"ls -A /tmp", "ps -o args"} {
			result, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{Command: strings.Fields(look)})
			testkit.Must(t, err)
			left += result.Stdout
		}
		return left == "COMMAND\nsleep 86400\nps -o args\n"
	})
}

func BenchmarkExec(b *testing.B) {
	c := newCluster(b)
	c.StartShellPod("bb")
	client, err := core.New(c.Config, core.Options{Namespace: c.Namespace})
	testkit.Must(b, err)
	defer client.Close()
	for _, size := range []string{"true", "256MiB"} {
		for _, way := range []string{"plain", "resumable"} {
			b.Run(size+"/"+way, func(b *testing.B) {
				options := core.ExecOptions{Command: []string{"true"}, Stdout: io.Discard, Resumable: way == "resumable"}
				if size != "true" {
					options.Command = strings.Fields("dd if=/dev/zero bs=1048576 count=256")
					b.SetBytes(256 << 20)
				}
				for b.Loop() {
					_, err := client.Exec(b.Context(), bb, options)
					testkit.Must(b, err)
				}
			})
		}
	}
}
