//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// cleanUp uses programs that the simulator lacks, and has a bug: it takes an archive that failed for one that was made.
const cleanUp = `
def main():
    pod.exec("bb", "mkdir -p /tmp/logs; echo 'ERROR a' >/tmp/logs/1.log; printf 'ok\\nERROR b\\n' >/tmp/logs/2.log")
    print(pod.exec("bb", "df -P /tmp | awk 'NR == 2 { print $2 }'", read_only = True).stdout)
    logs = sorted(pod.exec("bb", ["find", "/tmp/logs", "-name", "*.log"], read_only = True).lines)
    print(pod.exec("bb", ["awk", "/ERROR/ { print $2 }"] + logs, read_only = True).lines)
    archive, _ = catch(pod.exec, "bb", "tar -C /tmp -czf - logs")
    pod.exec("bb", ["rm"] + logs)
    return len(archive.stdout) if archive else 0
`

func TestARealRunIsReplayedAndExplored(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	runbook := writeScript(t, "clean_up.star", cleanUp)
	recording, output := wantReplay(t, c, 0, runbook)
	wantEqual(t, strings.Contains(output, `["a", "b"]`), true)
	test := writeScript(t, "clean_up_test.star", fmt.Sprintf(`
def test_the_logs_are_archived():
    sim.fixture(%q)
    run = sim.run(%q, namespace = %q)
    assert.eq(run.exit_code, 0)
    assert.true(run.value > 0)
`, recording, runbook, c.Namespace))
	expect(t, c, 1, `(?s)^FOUND false success at \S*clean_up.star:7\n.*1 passed, 0 failed; \d\d faults tried, 1 finding\n$`,
		"test", "--faults", test)
}
