package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// commits says when it has half of its input, and leaves a file if it comes to the end.
const commits = `read -r line; echo receiving; cat >/dev/null; touch "$0"`

func TestAReceiverCommitsNothingAfterACutOrTheDeathOfKstar(t *testing.T) {
	t.Parallel()
	const source = `pod.stream("bb", "echo half; sleep 600")`
	for _, name := range []string{"cut", "killed"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := withPods(t)
			network, local := testkit.NewNetwork(t, c.Config), filepath.Join(t.TempDir(), "committed")
			cmd := command(t, c, network.Config, "kstar", "run", "--transport", *transport, "-e", `
def main(commits, file):
    there = pod.stream("bb", ["sh", "-c", commits, "/tmp/committed"], stdin = `+source+`, echo = True)
    here = local.stream(["sh", "-c", "echo pid $$; " + commits, file], stdin = `+source+`, echo = True)
    print([catch(s.wait)[1].kind for s in (there, here)])`, "--commits", commits, "--file", local)
			out := &buffer{}
			cmd.Stdout, cmd.Stderr = out, out
			testkit.Must(t, cmd.Start())
			testkit.Eventually(t, "both receivers", func() bool { return strings.Count(out.String(), "receiving\n") == 2 })
			if name == "cut" {
				network.Strike(testkit.Close)
				out.await(t, `["lost", "lost"]`)
			} else {
				testkit.Must(t, cmd.Process.Kill())
			}
			cmd.Wait()

			_, pid, _ := strings.Cut(out.String(), "pid ")
			client := connect(t, c, c.Config)
			testkit.Eventually(t, "the end of both", func() bool {
				stat, _ := os.ReadFile("/proc/" + strings.Fields(pid)[0] + "/stat")
				there, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{Command: []string{"ps"}})
				return err == nil && !strings.Contains(there.Stdout, "receiving") &&
					(stat == nil || strings.Contains(string(stat), ") Z "))
			})
			if _, err := os.Stat(local); err == nil {
				t.Error("the local receiver has committed")
			}
			_, err := client.Exec(bounded.Context(t), bb, core.ExecOptions{Command: []string{"test", "-e", "/tmp/committed"}})
			wantError(t, err, core.KindExit, "code 1")
		})
	}
}
