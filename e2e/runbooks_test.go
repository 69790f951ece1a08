package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// deployWeb starts two pods that serve /hostname on port 8080.
func deployWeb(t *testing.T, c *testkit.Cluster) (names func() string) {
	if c.Sim != nil {
		testkit.Must(t, c.Sim.Serve(sim.Server{Port: 8080, Path: "/hostname"}))
	}
	c.Create(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2, selector: {matchLabels: {app: web}}, template: {
		metadata: {labels: {app: web}},
		spec: {terminationGracePeriodSeconds: 1, containers: [{name: main, image: "$IMAGE", command: [httpd, -f, -p, "8080", -h, /etc]}]}}}}`)
	client := connect(t, c, c.Config)
	names = func() (joined string) {
		pods, err := client.WaitPods(bounded.Context(t), core.WaitPodsOptions{
			Selection: core.Selection{Labels: "app=web"}, Count: 2, Until: core.Until[*core.Status]{State: "ready"},
		})
		testkit.Must(t, err)
		for _, p := range pods {
			joined += p.Object.Name + " "
		}
		return joined
	}
	names()
	return names
}

func survivors(before, after string) (count int) {
	for name := range strings.FieldsSeq(before) {
		count += strings.Count(after, name+" ")
	}
	return count
}

func testRollingRestart(t *testing.T, c *testkit.Cluster, path string) {
	names := deployWeb(t, c)
	before := names()
	expect(t, c, 0, `(?s)is healthy.*is healthy`, "run", path, "--target", "deploy/web", "--path", "/hostname")
	wantEqual(t, survivors(before, names()), 0)
	before = names()
	expect(t, c, 1, `is not healthy.*404`, "run", path, "--target", "deploy/web", "--path", "/absent")
	wantEqual(t, survivors(before, names()), 1)
}

func testBackup(t *testing.T, c *testkit.Cluster, path string) {
	const password = "hunter2"
	c.Create("{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: %s}}", password)
	seen, file := &buffer{}, filepath.Join(t.TempDir(), "dump")
	gateway := testkit.Gateway(t, c.Config, func(_ http.ResponseWriter, req *http.Request) bool {
		seen.Write([]byte(req.RequestURI))
		return false
	})
	for _, attempt := range []struct {
		command string
		status  int
	}{{`echo "good $PGPASSWORD"`, 0}, {"echo half; exit 3", 3}} {
		cmd := command(t, c, gateway, "kstar", "run", "-v", path, "--target", "bb", "--secret", "db", "--file",
			file, "--command", attempt.command)
		cmd.Stdout, cmd.Stderr = seen, seen
		wantEqual(t, exitStatus(cmd.Run()), attempt.status)
		saved, err := os.ReadFile(file)
		testkit.Must(t, err)
		wantEqual(t, string(saved), "good "+password+"\n")
	}
	wantEqual(t, strings.Contains(seen.String(), "/exec?"), true)
	wantEqual(t, strings.Contains(seen.String(), password), false)
}

func testMaintain(t *testing.T, c *testkit.Cluster, path string) {
	deployWeb(t, c)
	file := filepath.Join(t.TempDir(), "before.sql")
	args := []string{
		"run", path, "--db", "bb", "--file", file, "--dump", "cat /tmp/rows", "--migrate", "echo new >/tmp/rows; test -e /tmp/ok",
	}
	expect(t, c, 0, ``, "exec", "bb", "--", "sh", "-c", "echo old >/tmp/rows")
	expect(t, c, 1, `(?s)left its record.*exited with code 1`, args...)
	expect(t, c, 1, `(?s)conflict.*in the step "migrate".*--restart`, args...)
	expect(t, c, 255, `(?s)"back up" was done, but.*"migrate" has failed`, append(args, "--resume")...)
	expect(t, c, 0, ``, "exec", "bb", "--", "touch", "/tmp/ok")
	expect(t, c, 0, `bb is migrated`, append(args, "--resume", "--skip", "back up", "--redo", "migrate")...)
	expect(t, c, 0, `^2 old\n\n$`, "run", "-e", `print(k8s.get("deploy/web").status.readyReplicas, fs.read("`+filepath.ToSlash(file)+`"))`)
	expect(t, c, 0, `there are no locks`, "locks")
}

func testMigrationJob(t *testing.T, c *testkit.Cluster, path string) {
	args := []string{"run", path, "--image", c.Image, "--command", "echo 'costs $$5'; exit 3", "--version"}
	expect(t, c, 3, `(?m)^costs \$\$5$`, append(args, "1")...)
	expect(t, c, 3, `(?s)joins it.*costs`, append(args, "1")...)

	output := &buffer{}
	cmd := command(t, c, c.Config, "kstar", "run", path, "--image", c.Image, "--version", "2", "--command",
		"echo begun; until [ -e /go ]; do sleep 0.1; done; echo done")
	cmd.Stdout = output
	testkit.Must(t, cmd.Start())
	output.await(t, "begun")
	// The command may fail, since it ends its own container.
	_, _ = connect(t, c, c.Config).Exec(bounded.Context(t), core.Target{Name: "job/migrate-2"},
		core.ExecOptions{Script: "touch /go"})
	wantEqual(t, exitStatus(cmd.Wait()), 0)
	wantEqual(t, output.String(), "begun\ndone\n")
}

func testIncidentBundle(t *testing.T, c *testkit.Cluster, path string) {
	target, folder := startTalker(t, c, "echo disk full; exit 3"), t.TempDir()
	_, err := connect(t, c, c.Config).WaitPod(bounded.Context(t), target, core.Until[*core.Status]{State: "finished"})
	testkit.Must(t, err)
	expect(t, c, 0, `(?s)saved 1 unhealthy.*talker`, "run", path, "--folder", folder)
	for name, part := range map[string]string{
		"main.log": "disk full", "summary.txt": "| disk full", "object.yaml": "exitCode: 3", "events.yaml": "",
	} {
		saved, err := os.ReadFile(filepath.Join(folder, c.Namespace, "pod-talker", name))
		if err != nil || !strings.Contains(string(saved), part) {
			t.Errorf("%s: got %q and %v", name, saved, err)
		}
	}
}

// It evicts every pod of the node, so on a real cluster it runs alone.
func TestTheDrainExampleRespectsABudget(t *testing.T) {
	c := newCluster(t)
	if c.Sim != nil {
		t.Parallel()
	}
	if c.Sim == nil && os.Getenv("KSTAR_E2E_LAB") == "" {
		t.Skip("it drains a node, which needs the lab")
	}
	names, client := deployWeb(t, c), connect(t, c, c.Config)
	c.Create("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 1, " +
		"selector: {matchLabels: {app: web}}}}")
	status, err := client.Status(bounded.Context(t), core.Target{Name: "deploy/web"})
	testkit.Must(t, err)
	if c.Sim == nil {
		expect(t, c, 0, ``, "run", "-e", `k8s.wait("pdb/web", until = lambda b: b.status.disruptionsAllowed == 1)`)
	}
	uncordon := []string{"run", "-e", `load("@std/node.star", "uncordon"); uncordon("` + status.Node + `")`}
	defer expect(t, c, 0, `^$`, uncordon...)

	before, args := names(), []string{
		"run", "--yes", "../examples/drain.star", "--node", status.Node, "--force", "--delete-local-data",
	}
	expect(t, c, 124, `(?s)takes pods again.*disruption budget web`, append(args, "--timeout", "10s")...)
	wantEqual(t, survivors(before, names()), 1)
	c.Delete("policy/v1/PodDisruptionBudget", "web")
	expect(t, c, 0, `is cordoned, and \d+ pods have left`, args...)
	left, err := client.ListPods(bounded.Context(t), core.Selection{Fields: "spec.nodeName=" + status.Node})
	testkit.Must(t, err)
	wantEqual(t, len(left), 0)
}

func testDeploy(t *testing.T, c *testkit.Cluster, path string) {
	const absent = "localhost/absent:1"
	if c.Sim != nil {
		testkit.Must(t, c.Sim.FailPull(sim.PullFailure{Image: absent}))
	}
	c.Create(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, template: {
		metadata: {labels: {app: web}},
		spec: {terminationGracePeriodSeconds: 1, containers: [{name: main, image: "$BARE_IMAGE", command: [sleep, "86400"],
			imagePullPolicy: IfNotPresent, env: [{name: PATH, value: "/:/bin"}]}]}}}}`)
	deploy := func(status int, pattern, image, smokeTest, wantImage string) {
		t.Helper()
		expect(t, c, status, pattern, "run", path, "--target", "deploy/web", "--image", image, "--smoke-test", smokeTest)
		expect(t, c, 0, `^`+wantImage+`\n$`, "run", "-e", `print(k8s.get("deploy/web").spec.template.spec.containers[0].image)`)
	}
	deploy(0, `web-\S+: fine\n.*in 1 pods`, c.Image, "echo fine", c.Image)
	deploy(1, `(?s)rolling back.*cannot get its image`, absent, "true", c.Image)
}
