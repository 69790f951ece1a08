package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/preview"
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

func testRollingRestart(t *testing.T, c *example) {
	names := deployWeb(t, c.Cluster)
	before := names()
	c.expect(0, `(?s)is healthy.*is healthy`, "--target", "deploy/web", "--path", "/hostname")
	wantEqual(t, survivors(before, names()), 0)
	before = names()
	c.expect(1, `is not healthy.*404`, "--target", "deploy/web", "--path", "/absent")
	wantEqual(t, survivors(before, names()), 1)
}

func testBackup(t *testing.T, c *example) {
	const password = "hunter2"
	c.Create("{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: %s}}", password)
	seen, file := &buffer{}, filepath.Join(t.TempDir(), "dump")
	gateway := testkit.Gateway(t, c.user.config, func(_ http.ResponseWriter, req *http.Request) bool {
		seen.Write([]byte(req.RequestURI))
		return false
	})
	previewed := c.user.preview(t, c.path, "--target", "bb", "--secret", "db", "--file", file)
	wantEqual(t, actionsOf(previewed.Report), "exec")
	for _, attempt := range []struct {
		command string
		status  int
	}{{`echo "good $PGPASSWORD"`, 0}, {"echo half; exit 3", 3}} {
		cmd := command(t, c.Cluster, gateway, "kstar", "run", "-v", c.path, "--target", "bb", "--secret", "db", "--file",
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

func testMaintain(t *testing.T, c *example) {
	deployWeb(t, c.Cluster)
	file := filepath.Join(t.TempDir(), "before.sql")
	args := []string{
		"--db", "bb", "--file", file, "--dump", "cat /tmp/rows", "--migrate", "echo new >/tmp/rows; test -e /tmp/ok",
	}
	expect(t, c.Cluster, 0, ``, "exec", "bb", "--", "sh", "-c", "echo old >/tmp/rows")
	previewed := c.expect(1, `(?s)left its record.*exited with code 1`, args...)
	wantEqual(t, actionsOf(previewed), "scale wait exec exec scale wait")
	wantEqual(t, strings.Join(previewed.Summary, "; "), "4 changes, if each command succeeds and each wait is met")
	c.expect(1, `(?s)conflict.*in the step "migrate".*--restart`, args...)
	c.expect(255, `(?s)"back up" was done, but.*"migrate" has failed`, append(args, "--resume")...)
	expect(t, c.Cluster, 0, ``, "exec", "bb", "--", "touch", "/tmp/ok")
	c.expect(0, `bb is migrated`, append(args, "--resume", "--skip", "back up", "--redo", "migrate")...)
	expect(t, c.Cluster, 0, `^2 old\n\n$`, "run", "-e", `print(k8s.get("deploy/web").status.readyReplicas, fs.read("`+filepath.ToSlash(file)+`"))`)
	expect(t, c.Cluster, 0, `there are no locks`, "locks")
	wantEqual(t, c.expect(0, `bb is migrated`, args...).Outcome, preview.Complete)
}

func testMigrationJob(t *testing.T, c *example) {
	args := []string{"--image", c.Image, "--command", "echo 'costs $$5'; exit 3", "--version"}
	c.expect(3, `(?m)^costs \$\$5$`, append(args, "1")...)
	c.expect(3, `(?s)joins it.*costs`, append(args, "1")...)

	output := &buffer{}
	cmd := command(t, c.Cluster, c.user.config, "kstar", "run", c.path, "--image", c.Image, "--version", "2", "--command",
		"echo begun; until [ -e /go ]; do sleep 0.1; done; echo done")
	cmd.Stdout = output
	testkit.Must(t, cmd.Start())
	output.await(t, "begun")
	// The command may fail, since it ends its own container.
	_, _ = connect(t, c.Cluster, c.Config).Exec(bounded.Context(t), core.Target{Name: "job/migrate-2"},
		core.ExecOptions{Script: "touch /go"})
	wantEqual(t, exitStatus(cmd.Wait()), 0)
	wantEqual(t, output.String(), "begun\ndone\n")
}

func testIncidentBundle(t *testing.T, c *example) {
	target, folder := startTalker(t, c.Cluster, "echo disk full; exit 3"), t.TempDir()
	_, err := connect(t, c.Cluster, c.Config).WaitPod(bounded.Context(t), target, core.Until[*core.Status]{State: "finished"})
	testkit.Must(t, err)
	c.expect(0, `(?s)saved 1 unhealthy.*talker`, "--folder", folder)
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

	drain := newExample(t, c, "../examples/drain.star")
	before, args := names(), []string{"--yes", "--node", status.Node, "--force", "--delete-local-data"}
	previewed := drain.expect(124, `(?s)takes pods again.*disruption budget web`, append(args, "--timeout", "10s")...)
	var evictions []preview.State
	for _, entry := range previewed.Entries {
		if entry.Action == "evict" && entry.Namespace == c.Namespace {
			evictions = append(evictions, entry.State)
		}
	}
	wantEqual(t, fmt.Sprint(evictions), "[checked not checked]") // the budget has room for one
	wantEqual(t, survivors(before, names()), 1)
	c.Delete("policy/v1/PodDisruptionBudget", "web")
	wantEqual(t, drain.expect(0, `is cordoned, and \d+ pods have left`, args...).Outcome, preview.Complete)
	left, err := client.ListPods(bounded.Context(t), core.Selection{Fields: "spec.nodeName=" + status.Node})
	testkit.Must(t, err)
	wantEqual(t, len(left), 0)
}

func testDeploy(t *testing.T, c *example) {
	const absent = "localhost/absent:1"
	if c.Sim != nil {
		testkit.Must(t, c.Sim.FailPull(sim.PullFailure{Image: absent}))
	}
	c.Create(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, template: {
		metadata: {labels: {app: web}},
		spec: {terminationGracePeriodSeconds: 1, containers: [{name: main, image: "$BARE_IMAGE", command: [sleep, "86400"],
			imagePullPolicy: IfNotPresent, env: [{name: PATH, value: "/:/bin"}]}]}}}}`)
	expect(t, c.Cluster, 0, ``, "run", "-e", `load("@std/rollout.star", "wait"); wait("deploy/web")`)
	deploy := func(status int, pattern, image, smokeTest, wantImage string) {
		t.Helper()
		previewed := c.expect(status, pattern, "--target", "deploy/web", "--image", image, "--smoke-test", smokeTest)
		wantEqual(t, previewed.Outcome, preview.Complete)
		wantEqual(t, strings.HasSuffix(previewed.Entries[0].Detail, " -> "+image), true)
		expect(t, c.Cluster, 0, `^`+wantImage+`\n$`, "run", "-e", `print(k8s.get("deploy/web").spec.template.spec.containers[0].image)`)
	}
	deploy(0, `web-\S+: fine\n.*in 1 pods`, c.Image, "echo fine", c.Image)
	deploy(1, `(?s)rolling back.*cannot get its image`, absent, "true", c.Image)
}

func TestTheFleetExampleGoesFromClusterToCluster(t *testing.T) {
	needsFaultControl(t)
	canary := newCluster(t)
	eu := secondCluster(t, canary)
	kubeconfig, other := canary.Kubeconfig(canary.Config), eu.Kubeconfig(eu.Config)
	kubeconfig.Clusters["eu"], kubeconfig.AuthInfos["eu"] = other.Clusters["test"], other.AuthInfos["test"]
	kubeconfig.Contexts["eu"] = &clientcmdapi.Context{Cluster: "eu", AuthInfo: "eu", Namespace: eu.Namespace}
	for name, c := range map[string]*testkit.Cluster{"canary": canary, "eu": eu} {
		c.Create(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
			template: {metadata: {labels: {app: web}}, spec: {terminationGracePeriodSeconds: 1, containers: [{name: main,
			image: "$BARE_IMAGE", command: [sleep, "86400"], imagePullPolicy: IfNotPresent,
			env: [{name: PATH, value: "/:/bin"}, {name: WHERE, value: %s}]}]}}}}`, name)
	}
	fleet := func(status int, pattern string, args ...string) {
		t.Helper()
		expectOf(t, command(t, canary, canary.Config, "kstar", append([]string{
			"run", "--kubeconfig", testkit.WriteKubeconfig(t, kubeconfig), "../examples/fleet.star",
			"--contexts", "test", "--contexts", "eu", "--target", "deploy/web", "--image", canary.Image, "--smoke-test",
		}, args...)...), status, pattern)
	}
	wantImages := func(images ...string) {
		t.Helper()
		for i, c := range []*testkit.Cluster{canary, eu} {
			expect(t, c, 0, `^`+images[i]+`\n$`, "run", "-e",
				`print(k8s.get("deploy/web").spec.template.spec.containers[0].image)`)
		}
	}
	old, next := canary.BareImage, canary.Image
	fleet(0, `(?s)test: patch deployment/web.* eu: patch deployment/web.*2 changes`, "true", "--dry-run")
	fleet(1, `denied.*"eu"`, "true", "--allow-context", "test")
	fleet(1, `context "test": .*exited with code 1`, "false")
	wantImages(old, old)
	fleet(1, `(?s)test: deploy/web runs.*context "eu": .*exited with code 1`, `[ "$WHERE" = canary ]`)
	wantImages(next, old)
	fleet(0, `eu: deploy/web runs`, "true")
	wantImages(next, next)
}
