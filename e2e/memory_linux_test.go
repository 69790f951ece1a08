//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/internal/testkit"
)

func TestAGibibyteToAFileStaysUnder64MiB(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	file := filepath.Join(t.TempDir(), "dump")
	// The peak that wait reports starts at this process's own, so read the child's while it lives.
	cmd := command(t, c, c.Config, "kstar", "run", "-e", fmt.Sprintf(`
_, err = catch(pod.exec, "bb", "dd if=/dev/zero bs=1048576 count=1024", stdout_file = %q)
print(err, "done")
sleep("1h")`, file))
	output := &buffer{}
	cmd.Stdout, cmd.Stderr = output, output
	testkit.Must(t, cmd.Start())
	defer cmd.Wait()
	defer cmd.Process.Kill()
	output.await(t, "done")

	info, err := os.Stat(file)
	if err != nil {
		t.Fatal(err, output)
	}
	wantEqual(t, info.Size(), 1<<30)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	testkit.Must(t, err)
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var peakKiB int
	_, err = fmt.Sscan(line, &peakKiB)
	testkit.Must(t, err)
	if t.Logf("the peak was %d MiB", peakKiB>>10); peakKiB >= 64<<10 {
		t.Error("want less than 64 MiB")
	}
}
