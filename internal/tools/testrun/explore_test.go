package testrun

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/internal/testkit"
)

// exploreRunbook tries every fault of one test, which runs runbook.star.
func exploreRunbook(t *testing.T, runbook, test string) (*Explorer, Exploration) {
	t.Helper()
	folder := t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(folder, "runbook.star"), []byte(runbook), 0o600))
	testkit.Must(t, os.WriteFile(filepath.Join(folder, "runbook_test.star"), []byte(test), 0o600))
	tests, err := Find([]string{folder})
	testkit.Must(t, err)
	outcome := Run(t, tests[0], options())
	testkit.Must(t, outcome.Err)
	explorer := &Explorer{}
	return explorer, explorer.Explore(t, outcome, options())
}

func TestFaultsStrikeAnObjectWithAGeneratedName(t *testing.T) {
	_, result := exploreRunbook(t, `
def main():
    made = k8s.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "note-"}})
    catch(lambda: k8s.delete("cm", made["metadata"]["name"], wait=False, timeout="5s"))
`, `
def test_nothing_is_left():
    assert.eq(sim.run("runbook.star").exit_code, 0)
    assert.eq(len(k8s.list("cm")), 0)
`)
	if len(result.Findings) != 1 || result.Findings[0].kind != falseSuccess || len(result.Notes) > 0 {
		t.Errorf("got %+v, want one false success and no note", result)
	}
}

func TestAFaultThatHasNotStruckIsNotCounted(t *testing.T) {
	explorer, result := exploreRunbook(t, `
def main(name=""):
    k8s.list("cm")
    catch(lambda: k8s.get("cm", name))
`, `
def test_a_name_that_differs_in_each_run():
    name = "note-" + sim.folder().split("kstar-test")[-1]
    assert.eq(sim.run("runbook.star", name=name).exit_code, 0)
`)
	if want := len(step{kind: readStep}.faultKinds()); explorer.Tried != want {
		t.Errorf("%d faults were counted, want the %d of the list", explorer.Tried, want)
	}
	if len(result.Notes) != 1 || !strings.HasPrefix(result.Notes[0], "no fault was tried at runbook.star:4") {
		t.Errorf("got the notes %q, want one about line 4", result.Notes)
	}
}
