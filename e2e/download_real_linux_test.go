//go:build e2e

package e2e

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

var downloadSize = flag.Int64("download-mib", 64, "the size of the file that is downloaded through ten cuts")

func TestALargeDownloadThroughTenCutsIsExactAndLeavesNoProcess(t *testing.T) {
	t.Parallel()
	c, size, local := withPods(t), *downloadSize<<20, filepath.Join(t.TempDir(), "copy")
	witness := connect(t, c, c.Config)
	inPod := func(script string) string {
		result, err := witness.Exec(bounded.Context(t), bb, core.ExecOptions{Command: []string{"sh", "-c", script}})
		testkit.Must(t, err)
		return result.Stdout
	}
	want := inPod(fmt.Sprintf("dd if=/dev/urandom of=/tmp/f bs=1048576 count=%d; sha256sum </tmp/f", *downloadSize))

	line := &cutLine{offsets: randomOffsets(*seed, 10, size)}
	runUnder(t, 64, c, testkit.NewNetwork(t, line.before(c.Config)).Config,
		`def act(file): pod.download("bb", "/tmp/f", file)`, local)
	line.wantLittleWaste(t, size)

	copied, err := os.Open(local)
	testkit.Must(t, err)
	defer copied.Close()
	checksum := sha256.New()
	_, err = io.Copy(checksum, copied)
	testkit.Must(t, err)
	wantEqual(t, fmt.Sprintf("%x  -\n", checksum.Sum(nil)), want)

	// A zombie has no variables.
	const others = `for p in /proc/[0-9]*; do case ${p#/proc/} in 1 | $$) ;; *) grep -ls = $p/environ ;; esac; done; true`
	testkit.Eventually(t, "the processes of the runs that were cut to end", func() bool { return inPod(others) == "" })
}
