//go:build !e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/kstar-run/kstar/internal/testkit"
)

func TestEveryLineOfThePageOnKubectlRuns(t *testing.T) {
	t.Parallel()
	testkit.Must(t, buildPrograms())
	page, err := os.ReadFile("../docs/from-kubectl.md")
	testkit.Must(t, err)
	rows, folder := regexp.MustCompile("(?m)\\| `([^`]+)` \\|$").FindAllSubmatch(page, -1), t.TempDir()
	wantEqual(t, len(rows) > 30, true)
	for _, row := range rows {
		cmd := exec.CommandContext(t.Context(), filepath.Join(binDir, "kstar"), "run", "--sim", "-e", string(row[1]))
		cmd.Dir = folder
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", row[1], err, out)
		}
	}
}
