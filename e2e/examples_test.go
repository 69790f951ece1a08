package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/internal/testkit"
)

// exampleTests has a test for each file in examples.
var exampleTests = map[string]func(*testing.T, *testkit.Cluster, string){
	"run_everywhere.star": func(t *testing.T, c *testkit.Cluster, path string) {
		expect(t, c, 0, `bb +ok +hello`, "run", path, "--selector", "app=bb", "--command", "echo hello")
		expect(t, c, 1, `bare +exit +"sh" is not found.*\nbb +ok`,
			"run", path, "--selector", "app", "--command", "true")
		expect(t, c, 1, `no pod matches app=nope`, "run", path, "--selector", "app=nope", "--command", "true")
	},
	"unhealthy.star": func(t *testing.T, c *testkit.Cluster, path string) {
		expect(t, c, 0, `0 of 2 pods`, "run", path)
		c.Create("{apiVersion: v1, kind: Pod, metadata: {name: stuck}, spec: {schedulerName: nobody, containers: " +
			"[{name: a, image: a}]}}")
		expect(t, c, 1, `stuck +0/1 +Pending .* the scheduler nobody has not placed`, "run", path)
		expect(t, c, 0, `0 of 3 pods`, "run", path, "--older-than", "1h")
	},
	"follow_pods.star": func(t *testing.T, c *testkit.Cluster, path string) {
		output := &buffer{}
		cmd := command(t, c, c.Config, "kstar", "run", path, "--selector", "app")
		cmd.Stdout, cmd.Stderr = output, output
		testkit.Must(t, cmd.Start())
		output.await(t, "bb is Running (1/1 ready)")
		c.Patch("v1/Pod", "bb", "{metadata: {labels: null}}")
		c.Delete("v1/Pod", "bare")
		output.await(t, "bb no longer matches")
		output.await(t, "bare was deleted")
		testkit.Must(t, cmd.Process.Signal(os.Interrupt))
		wantEqual(t, exitStatus(cmd.Wait()), 130)
	},
	"inspect.star": func(t *testing.T, c *testkit.Cluster, path string) {
		expect(t, c, 1, `(?s)# processes.*# listening.*# /no such file\n`,
			"run", path, "--debug-image", c.Image, "--target", "bare", "--file", "/no such file")
	},
	"migrate.star": func(t *testing.T, c *testkit.Cluster, path string) {
		args := []string{"run", path, "--target", "bb", "--version", "42", "--command", "echo >>log; wc -l <log; exit 3"}
		expect(t, c, 3, `^1\n`, args...)
		expect(t, c, 3, `^1\n`, args...)
		expect(t, c, 3, `^2\n`, append(args, "--retry")...)
	},
	"rolling_restart.star": testRollingRestart, "backup.star": testBackup, "migration_job.star": testMigrationJob,
	"incident_bundle.star": testIncidentBundle,
	"drain.star": func(t *testing.T, c *testkit.Cluster, path string) { // TestTheDrainExampleRespectsABudget has the rest
		expect(t, c, 1, `"absent" not found`, "run", path, "--node", "absent")
	},
	"tour.star": func(t *testing.T, c *testkit.Cluster, path string) {
		expect(t, c, 1, `pod "web-0" not found`, "run", path) // there is no falling back to the simulator
	},
	"cronjob.yaml": func(t *testing.T, c *testkit.Cluster, path string) { // TestAReleaseRunsAnywhere has the rest
		expect(t, c, 0, `^5\n$`, "run", "-e", `print(len(k8s.apply(fs.read("`+path+`"), dry_run = True)))`)
	},
	"embed": testService, "deploy.star": testDeploy, "maintain.star": testMaintain,
	"clone_database.star": func(t *testing.T, c *testkit.Cluster, path string) {
		c.StartShellPod("copy")
		args := []string{
			"run", "--yes", path, "--source", "bb", "--destination", "copy", "--restore", "cat >/tmp/new && mv /tmp/new /tmp/rows",
			"--check", "wc -l </tmp/rows", "--dump",
		}
		expect(t, c, 0, `copy is a copy of bb: both give 20000`, append(args, "seq 20000 | tee /tmp/rows")...)
		expect(t, c, 3, `input failed`, append(args, "seq 5; sleep 1; exit 3")...)
		expect(t, c, 0, `^20000\n$`, "exec", "copy", "--", "sh", "-c", "wc -l </tmp/rows")
	},
}

func TestExamples(t *testing.T) {
	t.Parallel()
	paths, _ := filepath.Glob("../examples/*")
	paths = slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.star") })
	wantEqual(t, len(paths), len(exampleTests))
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			exampleTests[filepath.Base(path)](t, withPods(t), path)
		})
	}
}

// Package testrun runs those tests, and so does a snippet of the docs.
func TestEachExampleHasTestsOfItsOwn(t *testing.T) {
	for name := range exampleTests {
		if base, isScript := strings.CutSuffix(name, ".star"); isScript {
			tests, err := os.ReadFile("../examples/" + base + "_test.star")
			if err != nil || !testFunction.Match(tests) {
				t.Errorf("%s has no tests: %v", name, err)
			}
		}
	}
}

func TestCheckIsSilentOnTheExamplesAndTheLibrary(t *testing.T) {
	t.Parallel()
	expect(t, newCluster(t), 0, `^$`, "check", "../examples", "../stdlib")
}

// slownessNotice comes or not with the machine's speed.
var slownessNotice = regexp.MustCompile(`(?m)^\S+ info: still waiting after .*\n`)

func expect(t *testing.T, c *testkit.Cluster, status int, pattern string, args ...string) {
	t.Helper()
	out, err := command(t, c, c.Config, "kstar", args...).CombinedOutput()
	if exitStatus(err) != status || !regexp.MustCompile(pattern).Match(slownessNotice.ReplaceAll(out, nil)) {
		t.Errorf("%q: got %v and\n%s\nwant status %d and %s", args, err, out, status, pattern)
	}
}
