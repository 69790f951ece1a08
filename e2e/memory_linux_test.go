//go:build e2e

package e2e

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kstar-run/kstar/internal/testkit"
)

func TestAGibibyteToAFileStaysUnder64MiB(t *testing.T) { streamToFile(t, 1024, "False") }

func TestSpooledOutputToAFileStaysUnder64MiB(t *testing.T) { streamToFile(t, 256, "True") }

func TestAGibibyteIsCopiedBothWaysInUnder64MiB(t *testing.T) {
	wantSmallPeak(t, 1024, `
def act(file):
    pod.exec("bb", "mkdir /tmp/a; dd if=/dev/zero of=/tmp/a/f bs=1048576 count=0 seek=1024")
    pod.download("bb", "/tmp/a", file + ".tree")
    pod.upload("bb", file + ".tree/f", "/tmp/a/f")
    pod.download("bb", "/tmp/a/f", file)`)
}

func TestAGibibyteFlowsThroughPipesInUnder64MiB(t *testing.T) {
	const source = `pod.stream("bb", "dd if=/dev/zero bs=1048576 count=1024")`
	for name, body := range map[string]string{
		"pod to pod": `pod.exec("bb", ["cat"], stdin = ` + source + `, stdout_file = file)`,
		"through gzip": `local.exec(["gzip", "-1"], stdin = ` + source + `, stdout_file = file + ".gz")
    local.exec(["gzip", "-dc", file + ".gz"], stdout_file = file)`,
	} {
		t.Run(name, func(t *testing.T) { wantSmallPeak(t, 1024, "def act(file):\n    "+body) })
	}
}

func streamToFile(t *testing.T, mebibytes int64, resumable string) {
	wantSmallPeak(t, mebibytes, fmt.Sprintf(`
def act(file):
    pod.exec("bb", "dd if=/dev/zero bs=1048576 count=%d", stdout_file = file, resumable = %s)`, mebibytes, resumable))
}

func TestHolding256MiBTakesUnder600MiB(t *testing.T) {
	for name, body := range map[string]string{
		"exec": `fs.write(file, pod.exec("bb", ["head", "-c", "268435456", "/dev/zero"]).stdout)`,
		"read and write": `pod.exec("bb", "dd if=/dev/zero of=/tmp/f bs=1048576 count=0 seek=256")
    pod.write("bb", "/tmp/g", pod.read("bb", "/tmp/f"))
    pod.download("bb", "/tmp/g", file)`,
	} {
		t.Run(name, func(t *testing.T) { wantPeakUnder(t, 600, 256, "def act(file):\n    "+body) })
	}
}

func wantSmallPeak(t *testing.T, mebibytes int64, script string) {
	wantPeakUnder(t, 64, mebibytes, script)
}

// wantPeakUnder runs a script whose function act is to make a file of a size. Both figures are in MiB.
func wantPeakUnder(t *testing.T, limit int, mebibytes int64, script string) {
	t.Parallel()
	c := withPods(t)
	file := filepath.Join(t.TempDir(), "dump")
	runUnder(t, limit, c, c.Config, script, file)
	info, err := os.Stat(file)
	testkit.Must(t, err)
	wantEqual(t, info.Size(), mebibytes<<20)
}

// runUnder calls a script's function act with the path of a file, and wants it to succeed in less than limit MiB.
func runUnder(t *testing.T, limit int, c *testkit.Cluster, config *rest.Config, script, file string) {
	// The peak that wait reports starts at this process's own, so read the child's while it lives.
	cmd := command(t, c, config, "kstar", "run", "-e", script+fmt.Sprintf(`
_, err = catch(act, %q)
print(err)
sleep("1h")`, file))
	log := &buffer{}
	cmd.Stderr = log
	stdout, err := cmd.StdoutPipe()
	testkit.Must(t, err)
	testkit.Must(t, cmd.Start())
	defer cmd.Wait()
	defer cmd.Process.Kill()
	// How long gibibytes take depends on the machine, so only the test run's own timeout bounds this.
	if failure, err := bufio.NewReader(stdout).ReadString('\n'); failure != "None\n" {
		t.Fatal(failure, err, log)
	}

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	testkit.Must(t, err)
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var peakKiB int
	_, err = fmt.Sscan(line, &peakKiB)
	testkit.Must(t, err)
	if t.Logf("the peak was %d MiB", peakKiB>>10); peakKiB >= limit<<10 {
		t.Errorf("want less than %d MiB", limit)
	}
}
