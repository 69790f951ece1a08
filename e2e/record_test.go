package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// whatMayDiffer are times, random names, and the lines of kstar's log that come with a simulation or a slow machine.
var whatMayDiffer = regexp.MustCompile(`(?m)^\S+ (info|warning): .*\n|\b(\d+(\.\d+)?(ms|s|m))+\b *|kstar-debug-\w+`)

// wantReplay records a run, and checks that a replay has the same output and exit status.
func wantReplay(t *testing.T, c *testkit.Cluster, status int, args ...string) (recording, output string) {
	t.Helper()
	recording = filepath.Join(t.TempDir(), "run.yaml")
	run := func(flags ...string) string {
		cmd := command(t, c, c.Config, "kstar", slices.Concat([]string{"run", "--debug-image", c.Image}, flags, args)...)
		var stdout, stderr strings.Builder
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		if got := exitStatus(cmd.Run()); got != status {
			t.Fatalf("%s %q: got the status %d, want %d\n%s%s", flags, args, got, status, &stdout, &stderr)
		}
		return whatMayDiffer.ReplaceAllString(stdout.String()+stderr.String(), "")
	}
	output = run("--record=" + recording)
	wantEqual(t, run("--sim="+recording, "--allow-local"), output)
	return recording, output
}

func writeScript(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	testkit.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestTheExamplesReplayAsTheyWereRecorded(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	c.Create("{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: hunter2}}")
	talker := startTalker(t, c, "echo disk full; exit 3")
	_, err := connect(t, c, c.Config).WaitPod(bounded.Context(t), talker, core.Until[*core.Status]{State: "finished"})
	testkit.Must(t, err)
	folder := t.TempDir()
	for _, example := range []struct {
		status int
		args   []string
		part   string
	}{
		{1, []string{"run_everywhere", "--selector", "app", "--command", "uname -n"}, "is not found"},
		{1, []string{"unhealthy"}, "talker"},
		{0, []string{"incident_bundle", "--folder", folder}, "talker"},
		{0, []string{"backup", "--target", "bb", "--secret", "db", "--file", folder + "/dump", "--command", "seq 3"}, "saved"},
		{3, []string{"migrate", "--target", "bb", "--version", "1", "--command", "echo migrating; exit 3"}, "migrating"},
		{1, []string{"inspect", "--target", "bare", "--file", "/absent"}, "# processes"},
	} {
		example.args[0] = "../examples/" + example.args[0] + ".star"
		if _, output := wantReplay(t, c, example.status, example.args...); !strings.Contains(output, example.part) {
			t.Errorf("%q: the output lacks %q:\n%s", example.args, example.part, output)
		}
	}
	for name, part := range map[string]string{"dump": "1\n2\n3\n", c.Namespace + "/pod-talker/main.log": "disk full"} {
		replayed, _ := os.ReadFile(filepath.Join(folder, name))
		wantEqual(t, strings.Contains(string(replayed), part), true)
	}
}

func TestARecordingHasNoSecretAndKeepsTheOrderOfRepeats(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	c.Create("{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: hunter2}}")
	recording, output := wantReplay(t, c, 0, writeScript(t, "runbook.star", `
password = k8s.secret("db", "password")
print([pod.exec("bb", "echo >>count; wc -l <count").stdout.strip() for _ in range(3)])
pod.exec("bb", 'echo "$P"; cat >&2; echo "$P" >kept', env = {"P": password}, stdin = password)
pod.read("bb", "kept")
print(repr(pod.exec("bb", ["printf", "\\377\\0"]).stdout))
print([pod.exec("bb", ["cat"], stdin = text).stdout for text in ("a", "b")])
`))
	wantEqual(t, output, `["1", "2", "3"]`+"\n"+`"\xff\x00"`+"\n"+`["a", "b"]`+"\n")
	text, err := os.ReadFile(recording)
	testkit.Must(t, err)
	wantEqual(t, regexp.MustCompile(`hunter2|aHVudGVyMg`).FindString(string(text)), "")
	if info, err := os.Stat(recording); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("got %v and %v, want the mode 0600", info, err)
	}

	replay := []string{"run", "--sim=" + recording, "-e"}
	expect(t, c, 0, `b a\n`, append(replay,
		`print(*[pod.exec("bb", ["cat"], stdin = text).stdout for text in ("b", "a")])`)...)
	expect(t, c, 1, `no run of .*; the nearest is .*wc -l <count`, append(replay,
		`pod.exec("bb", "echo >>count; wc -c <count", check = False)`)...)
	expect(t, c, 1, `error.*no run of "cat" in bb with this stdin`, append(replay,
		`pod.exec("bb", ["cat"], stdin = "c", check = False)`)...)
}

func TestARecordingHasNoPartOfASecretThatACutHasSplit(t *testing.T) {
	t.Parallel()
	c, password := withPods(t), strings.Repeat("Q", 9000)+"Z"
	c.Create("{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: %s}}", password)
	testkit.Must(t, connect(t, c, c.Config).WriteFile(bounded.Context(t), core.File{Target: bb, Path: "/tmp/data/f"},
		strings.Repeat(password+"\n", 100), nil))
	for _, call := range []string{`pod.exec("bb", ["cat", "/tmp/data/f"])`, `pod.download("bb", "/tmp/data", "copy")`} {
		line, folder := &cutLine{offsets: []int64{300 << 10}}, t.TempDir()
		cmd := command(t, c, testkit.NewNetwork(t, line.before(c.Config)).Config, "kstar", "run", "--record=run.yaml",
			"-e", `k8s.secret("db", "password"); print(catch(lambda: `+call+`)[1].kind)`)
		cmd.Dir = folder
		expectOf(t, cmd, 0, "lost|unavailable")
		text, err := os.ReadFile(filepath.Join(folder, "run.yaml"))
		testkit.Must(t, err)
		wantEqual(t, regexp.MustCompile(`QQQQ|UVFRUVFR`).FindString(string(text)), "")
	}
}

func TestAKilledRunLeavesTheOldRecording(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	recording, output := writeScript(t, "run.yaml", "old"), &buffer{}
	cmd := command(t, c, c.Config, "kstar", "run", "--record", recording, "-e",
		`print(pod.exec("bb", "echo begun").stdout); sleep("1h")`)
	cmd.Stdout = output
	testkit.Must(t, cmd.Start())
	output.await(t, "begun")
	testkit.Must(t, cmd.Process.Kill())
	_ = cmd.Wait() // it was killed
	left, _ := os.ReadDir(filepath.Dir(recording))
	text, _ := os.ReadFile(recording)
	wantEqual(t, len(left), 1)
	wantEqual(t, string(text), "old")
}

func TestAReplayKeepsASilenceAndWarnsOfWhatItCannotKeep(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	_, output := wantReplay(t, c, 0, "-e", `
late = pod.stream("bb", "sleep 3; echo ready")
print(catch(late.expect, "ready", timeout = "1s")[1].kind, late.wait().exit_code)`)
	wantEqual(t, output, "timeout 0\n")

	startTalker(t, c, "while true; do echo more; sleep 1; done")
	expect(t, c, 0, `will not replay how a log grew`, "run", "--record", t.TempDir()+"/run.yaml", "-e", `
first = pod.logs("talker")
while pod.logs("talker") == first:
    sleep("200ms")`)
}
