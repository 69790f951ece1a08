package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/internal/preview"
	"github.com/kstar-run/kstar/internal/testkit"
)

// exampleTests has a test for each file in examples.
var exampleTests = map[string]func(*testing.T, *example){
	"run_everywhere.star": func(_ *testing.T, c *example) {
		c.expect(0, `bb +ok +hello`, "--selector", "app=bb", "--command", "echo hello")
		c.expect(1, `bare +exit +"sh" is not found.*\nbb +ok`,
			"--selector", "app", "--command", "true")
		c.expect(1, `no pod matches app=nope`, "--selector", "app=nope", "--command", "true")
	},
	"unhealthy.star": func(_ *testing.T, c *example) {
		c.expect(0, `0 of 2 pods`)
		c.Create("{apiVersion: v1, kind: Pod, metadata: {name: stuck}, spec: {schedulerName: nobody, containers: " +
			"[{name: a, image: a}]}}")
		c.expect(1, `stuck +0/1 +Pending .* the scheduler nobody has not placed`)
		c.expect(0, `0 of 3 pods`, "--older-than", "1h")
	},
	"follow_pods.star": func(t *testing.T, c *example) {
		output := &buffer{}
		cmd := command(t, c.Cluster, c.user.config, "kstar", "run", c.path, "--selector", "app")
		cmd.Stdout, cmd.Stderr = output, output
		testkit.Must(t, cmd.Start())
		output.await(t, "bb is Running (1/1 ready)")
		c.Patch("v1/Pod", "bb", "{metadata: {labels: null}}")
		c.Delete("v1/Pod", "bare")
		output.await(t, "bb no longer matches")
		output.await(t, "bare was deleted")
		testkit.Must(t, cmd.Process.Signal(os.Interrupt))
		wantEqual(t, exitStatus(cmd.Wait()), 130)
		wantEqual(t, c.user.preview(t, "--deadline", "1s", c.path, "--selector", "app").Changes, 0)
	},
	"inspect.star": func(_ *testing.T, c *example) {
		c.expect(1, `(?s)# processes.*# listening.*# /no such file\n`,
			"--debug-image", c.Image, "--target", "bare", "--file", "/no such file")
	},
	"migrate.star": func(_ *testing.T, c *example) {
		args := []string{"--target", "bb", "--version", "42", "--command", "echo >>log; wc -l <log; exit 3"}
		c.expect(3, `^1\n`, args...)
		c.expect(3, `^1\n`, args...)
		c.expect(3, `^2\n`, append(args, "--retry")...)
	},
	"rolling_restart.star": testRollingRestart, "backup.star": testBackup, "migration_job.star": testMigrationJob,
	"incident_bundle.star": testIncidentBundle,
	"drain.star": func(_ *testing.T, c *example) { // TestTheDrainExampleRespectsABudget has the rest
		c.expect(1, `"absent" not found`, "--node", "absent")
	},
	"tour.star": func(_ *testing.T, c *example) {
		c.expect(1, `pod "web-0" not found`) // there is no falling back to the simulator
	},
	"cronjob.yaml": func(t *testing.T, c *example) { // TestAReleaseRunsAnywhere has the rest
		expect(t, c.Cluster, 0, `^5\n$`, "run", "-e", `print(len(k8s.apply(fs.read("`+c.path+`"), dry_run = True)))`)
	},
	"fleet.star": func(t *testing.T, c *example) { // TestTheFleetExampleGoesFromClusterToCluster has the rest
		deployWeb(t, c.Cluster)
		c.expect(0, `test: deploy/web runs`, "--contexts", "test", "--target", "deploy/web", "--image", c.Image,
			"--smoke-test", "true")
	},
	"embed":       func(t *testing.T, c *example) { testService(t, c.Cluster) },
	"deploy.star": testDeploy, "maintain.star": testMaintain,
	"clone_database.star": func(t *testing.T, c *example) {
		c.StartShellPod("copy")
		args := []string{
			"--yes", "--source", "bb", "--destination", "copy", "--restore", "cat >/tmp/new && mv /tmp/new /tmp/rows",
			"--check", "wc -l </tmp/rows", "--dump",
		}
		c.expect(0, `copy is a copy of bb: both give 20000`, append(args, "seq 20000 | tee /tmp/rows")...)
		c.expect(3, `input failed`, append(args, "seq 5; sleep 1; exit 3")...)
		expect(t, c.Cluster, 0, `^20000\n$`, "exec", "copy", "--", "sh", "-c", "wc -l </tmp/rows")
	},
}

// An example is a script in a cluster. If that is real, its user has only the roles that its tests have generated.
type example struct {
	*testkit.Cluster
	t    *testing.T
	path string
	user *watchedUser
}

func newExample(t *testing.T, c *testkit.Cluster, path string) *example {
	var roles []byte
	if base, isScript := strings.CutSuffix(path, ".star"); isScript && c.Sim == nil {
		roles = generateRoles(t, c, base+"_test.star")
	}
	return &example{Cluster: c, t: t, path: path, user: newWatchedUser(t, c, string(roles))}
}

// expect previews the example, runs it, and compares the two. It returns the preview.
func (e *example) expect(status int, pattern string, args ...string) preview.Report {
	e.t.Helper()
	args = append([]string{e.path}, args...)
	var previewed previewResult
	if !slices.Contains(args, "--resume") {
		previewed = e.user.preview(e.t, args...)
	}
	done := e.user.run(e.t, status, pattern, args...)
	if status == 0 && previewed.Outcome == preview.Complete {
		previewed.wantListed(e.t, done)
	}
	return previewed.Report
}

func TestExamples(t *testing.T) {
	t.Parallel()
	paths, _ := filepath.Glob("../examples/*")
	paths = slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.star") })
	wantEqual(t, len(paths), len(exampleTests))
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			exampleTests[filepath.Base(path)](t, newExample(t, withPods(t), path))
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
	expectOf(t, command(t, c, c.Config, "kstar", args...), status, pattern)
}

func expectOf(t *testing.T, cmd *exec.Cmd, status int, pattern string) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if exitStatus(err) != status || !regexp.MustCompile(pattern).Match(slownessNotice.ReplaceAll(out, nil)) {
		t.Errorf("%q: got %v and\n%s\nwant status %d and %s", cmd.Args[1:], err, out, status, pattern)
	}
}
