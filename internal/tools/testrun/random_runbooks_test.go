package testrun

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/kstar-run/kstar/internal/testkit"
)

var randomRunbooks = flag.Int("runbooks", testkit.Seeds(8, 60), "how many random runbooks of each kind are killed")

func TestRandomRunbooksAreRecoveredOrSaySo(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	testkit.Must(t, os.CopyFS(folder, os.DirFS("../../../testdata/locks")))
	for seed := range *randomRunbooks {
		path := filepath.Join(folder, fmt.Sprintf("seed%d_test.star", seed))
		testkit.Must(t, os.WriteFile(path, fmt.Appendf(nil, `load("random.star", "RIGHT_WAYS", "WRONG_WAYS", "look_after")
def test_right():
    assert.true(look_after(%[1]d, RIGHT_WAYS), "it cannot be completed")
def test_wrong():
    _ = look_after(%[1]d, RIGHT_WAYS + WRONG_WAYS)
`, seed), 0o600))
		for _, name := range []string{"test_right", "test_wrong"} {
			t.Run(fmt.Sprint(seed, "/", name), func(t *testing.T) {
				t.Parallel()
				if outcome := Run(t, Test{File: path, Name: name}, options()); outcome.Err != nil {
					t.Error(outcome.Report(true))
				}
			})
		}
	}
}
