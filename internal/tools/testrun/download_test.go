package testrun

import "testing"

func TestAFaultThatADownloadGetsOverIsNoFinding(t *testing.T) {
	explorer, result := exploreRunbook(t, `
def main(to=""):
    pod.download("p", "/tmp/f", to)
`, `
def test_the_copy():
    sim.pod("p")
    pod.write("p", "/tmp/f", "content")
    to = sim.folder() + "/copy"
    ran = sim.run("runbook.star", to=to)
    assert.eq((ran.exit_code, ran.stderr, fs.read(to)), (0, "", "content"))
`)
	if explorer.Tried == 0 || len(result.Findings) > 0 || len(result.Notes) > 0 {
		t.Errorf("%d faults gave %+v, want no finding and no note", explorer.Tried, result)
	}
}
