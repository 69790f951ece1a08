package testrun

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
)

func TestMain(m *testing.M) {
	testkit.RunManyAtOnce()
	testkit.ForgetUserSettings()
	m.Run()
}

func options() Options {
	return Options{Deadline: 2 * time.Hour, NewLogger: func(w io.Writer) *slog.Logger {
		return slog.New(slog.NewTextHandler(w, nil))
	}}
}

func TestTheSimModuleAndTheExamples(t *testing.T) {
	tests, err := Find([]string{
		"testdata", "../../../testdata/locks", "../../../examples", "../../../stdlib", "../../../cmd/kstar",
	})
	if err != nil || len(tests) == 0 {
		t.Fatalf("found %v and %v", tests, err)
	}
	for _, test := range tests {
		t.Run(test.Name, func(t *testing.T) {
			t.Parallel()
			options := options()
			options.Deadline = 24 * time.Hour // as for kstar test
			if outcome := Run(t, test, options); outcome.Err != nil {
				t.Error(outcome.Report(true))
			}
		})
	}
}

// runBody returns the outcome of a test with one line.
func runBody(t *testing.T, body string) Outcome {
	path := filepath.Join(t.TempDir(), "a_test.star")
	vendor, err := filepath.Abs("testdata/vendor.yaml")
	testkit.Must(t, err)
	testkit.Must(t, os.WriteFile(path, fmt.Appendf(nil, "def test_it():\n    %s\nVENDOR = %q\n", body, vendor), 0o600))
	return Run(t, Test{File: path, Name: "test_it"}, options())
}

func TestEveryAssertionCanFail(t *testing.T) {
	for body, want := range map[string]string{
		`assert.eq([1], [2], "why")`: "assert.eq: why: got [1], want [2]",
		`assert.eq("1", 1)`:          `got the string "1", want the int 1`,
		`assert.eq("a" * 99 + "b", "a" * 99 + "c")`: "\n  got:  ..." +
			strings.Repeat("a", 30) + "b\"\n  want: ...",
		`assert.eq("same\n" * 20 + "a \n", "same\n" * 20 + "a\n")`:    "\n   \"same\\n\"\n  -\"a\\n\"\n  +\"a \\n\"",
		`assert.eq({"k": "v" * 60, "n": 1}, {"k": "v" * 60, "n": 2})`: "\n  -\"n\": 2\n  +\"n\": 1",
		`assert.eq([(1, "v" * 60)], [[1, "v" * 60]])`:                 "got:  [(1, ",
		`assert.eq(list(range(9999)), [])`:                            "lines more)",
		`assert.ne(1, 1)`:                                             "both are 1",
		`assert.true([])`:                                             "got []",
		`assert.false("x")`:                                           `got "x"`,
		`assert.contains("a\nb\n", "c")`:                              "\"c\" is not in this text:\n  | a\n  | b",
		`assert.lacks([1], 1)`:                                        "1 is in [1]",
		`assert.matches("abc", "^b")`:                                 "`^b` does not match \"abc\"",
		`assert.fails("lost", len, "ab")`:                             "but the call returned 2",
		`assert.fails("lost", fail, "no", kind = "invalid")`:          "but got one of kind invalid",
		`catch(assert.eq, 1, 2)`:                                      "got 1, want 2",
		`parallel(lambda i: assert.eq(i, 0), [0, 1])`:                 "got 1, want 0",
		`defer(assert.eq, 1, 2)`:                                      "got 1, want 2",
		`assert.fails("script", lambda: assert.true(False))`:          "got False",
	} {
		if o := runBody(t, body); o.Err == nil || o.Broken() || !strings.Contains(o.Err.Error(), want) {
			t.Errorf("%s: got\n%swant a failure with %q", body, o.Report(true), want)
		}
	}
}

func TestMistakesCannotBeCaught(t *testing.T) {
	for call, want := range map[string]string{
		`assert.fails, "lsot", len`:                              "did you mean lost?",
		`assert.fails, "lost", len("a")`:                         "pass the function and its arguments apart",
		`assert.true, len`:                                       "always true",
		`assert.contains, None, "a"`:                             "unknown binary op",
		`assert.matches, "a", "("`:                               "missing closing",
		`sim.pod, "Not A Name"`:                                  "metadata.name",
		`sim.pod, "p", {"replicas": 3}`:                          "put it in quotes",
		`sim.pod, "p", after = "soon"`:                           "not a duration",
		`sim.add, "kind: Pod"`:                                   "the text:1: this is no manifest",
		`sim.fixture, "nope"`:                                    "cannot read the fixture",
		`sim.crash, "nope"`:                                      "has no pod nope",
		`sim.program, "a b"`:                                     "one word",
		`sim.program, "a", "if then"`:                            "syntax error",
		`sim.program, "a", "b", exit_code = 1`:                   "not both",
		`sim.refuse, "pdos"`:                                     "did you mean pods?",
		`sim.refuse, kind = "lost"`:                              "want one of",
		`sim.refuse, times = 0`:                                  "want 1 or more",
		`sim.run, "nope.star"`:                                   "cannot read",
		`lambda: (sim.pod("p"), pod.exec("p", "ls -R | wc -l"))`: "the test proves nothing",
		`lambda: (sim.pod("p"), assert.true(pod.exec("p", "false", check = False)))`:           "check its .exit_code",
		`lambda: (sim.pod("p"), pod.exec("p", "id"), assert.lacks(sim.commands(), "id"))`:      "cannot fail",
		`lambda: (sim.pod("p"), sim.patch("p", {"spec": {"hostname": "h"}}))`:                  "a change to a pod's spec",
		`lambda: (sim.pod("web-1"), sim.commands("web1"))`:                                     "did you mean web-1?",
		`lambda: (sim.pod("p"), pod.exec("p", "echo ERROR | awk /ERROR/ | wc -l"))`:            "no program awk",
		`lambda: (sim.pod("p"), pod.exec("p", "echo $(jq .)"))`:                                "the test proves nothing",
		`lambda: (sim.fixture(VENDOR), sim.pod("p"), pod.exec("p", "true"))`:                   "the test proves nothing",
		`lambda: (sim.pod("p"), sim.program("a", lambda c: c.agrv), pod.exec("p", "a; true"))`: "did you mean .argv?",
		`sim.cut_exec, "sts/db"`: "want the name of one pod",
		`lambda: (sim.add("{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {k: v}}"), pod.exec("p", ["echo", k8s.secret("s", "k")]))`: "in a URL",
		`lambda: (sim.add("{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {k: v}}"), json.encode([k8s.secret("s", "k")]))`:           "never encoded",
		`lambda: (sim.pod("p"), pod.wait("p", lambda p: p.redy))`:                                                                                     "did you mean .ready?",
		`k8s.get, "cm"`:         "missing argument for name",
		`k8s.get, "cm/a", "b"`:  "names the object already",
		`k8s.scale, "deploy/a"`: "missing argument for replicas",
		`sleep, "3h"`:           "passed the deadline of 2h",
	} {
		if o := runBody(t, "catch("+call+")"); !o.Broken() || !strings.Contains(fault.Report(o.Err), want) {
			t.Errorf("%s: got\n%swant an error with %q", call, o.Report(true), want)
		}
	}
}

func TestWhatHadNoEffectIsAWarning(t *testing.T) {
	for body, want := range map[string]string{
		`sim.cut_exec("pod/nope")`:                             "none ran in nope",
		`sim.refuse("cm", verb = "list")`:                      "none was to list configmaps",
		`sim.program("a", pod = "nope")`:                       "the program a was in no pod",
		`sim.crash("nope", after = "1s")`:                      "sim.crash did nothing",
		`sim.pod("p"); catch(pod.exec, "p", ["psql"])`:         "no program psql",
		`sim.pod("p"); catch(pod.exec, "p", "command -v awk")`: "awk",
	} {
		if o := runBody(t, body); o.Err != nil || !strings.Contains(o.Report(false), want) {
			t.Errorf("%s: got\n%swant a pass, and a warning with %q", body, o.Report(true), want)
		}
	}
}

func TestARunbookMayUseTheWordsOfKstarsOwnMessages(t *testing.T) {
	runbook := filepath.Join(t.TempDir(), "runbook.star")
	testkit.Must(t, os.WriteFile(runbook, fmt.Appendf(nil, `def main():
    sleep("1m")
    log.info("still waiting after lunch")
    fail("the plan has %d steps")
`, maxSteps), 0o600))
	o := runBody(t, fmt.Sprintf(`assert.eq(sim.run(%q).error.kind, "script")`, runbook))
	if o.Err != nil || !strings.Contains(o.Output, "still waiting after lunch") || strings.Contains(o.Output, "a sleep of") {
		t.Errorf("got\n%swant a pass, with the runbook's line in the log and no notice of its sleep", o.Report(true))
	}
}

func TestThingsAtOneInstantHappenInOneOrder(t *testing.T) {
	const body = `sim.pod("p"); w = k8s.merge(pod.watch(timeout = 60), pod.watch(fields = "status.phase=Running", timeout = 60))
    sim.add([{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": n}, "spec": {"restartPolicy": "Never", "containers": [
        {"name": "a", "image": "a", "command": ["sleep", "5"]}]}} for n in ("a", "b", "c")])
    sim.pod("slow", command = "trap 'sleep 30; exit 0' TERM; sleep 99 & wait"); sim.delete("slow")
    print([(e.type, e.name, e.status.status) for e in w])
    sim.cut_exec()
    print(parallel(lambda _: str(catch(pod.exec, "p", "sleep 1; echo done")[1]), range(4)))
    parallel(lambda i: print(pod.debug("p", ["echo", i]).stdout), range(4))
    print(pod.exec("p", "set -o pipefail; seq 3 | true; echo $? & echo b & wait").stdout)`
	first := runBody(t, body)
	for range testkit.Seeds(3, 20) {
		if o := runBody(t, body); o.Err != nil || o.Output != first.Output {
			t.Fatalf("got\n%sand then\n%s", first.Report(true), o.Report(true))
		}
	}
}

func BenchmarkExploringThirtyRequests(b *testing.B) {
	kstar := filepath.Join(b.TempDir(), "kstar")
	if out, err := exec.Command("go", "build", "-o", kstar, "../../../cmd/kstar").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	for b.Loop() { // a bubble needs a testing.T, so this goes through the command line
		out, err := exec.Command(kstar, "test", "--faults", "testdata/thirty_requests_test.star").CombinedOutput()
		var faults float64
		if _, scanErr := fmt.Sscanf(string(out), "1 passed, 0 failed; %f faults", &faults); err != nil || scanErr != nil {
			b.Fatalf("%v: %s", err, out)
		}
		b.ReportMetric(faults, "faults/op")
	}
}
