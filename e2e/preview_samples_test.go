package e2e

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/internal/preview"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/tools/reference"
	"github.com/kstar-run/kstar/runtime"
)

// previewSamples are the bodies of scripts that together call everything which reaches beyond a script. Each has a
// complete preview, and succeeds in a real run. A value of a type with methods is named after that type.
var previewSamples = map[string]string{
	"reads": `
pod.status("bb"), pod.list(), pod.logs("bb"), pod.wait("bb"), pod.read("bb", "/etc/hostname"), catch(pod.top)
k8s.get("pod/bb"), k8s.list("cm"), k8s.events(), k8s.wait("pod", "bb", "Ready"), k8s.can_i("get", "pods")
k8s.secret("db", "key"), k8s.diff(config("a")), k8s.raw("/version"), k8s.contexts(), k8s.current()
k8s.skip_wait("pod", "bb", "a"), k8s.within(lambda: k8s.get("pod/bb"), context = "test")
fs.read(folder + "/kept"), fs.open(folder + "/kept"), fs.exists(folder), fs.glob(folder + "/*"), http.get(url)
pod.exec("bb", "true", read_only = True)
env.get("A", ""), sleep(0.01), wait_until(lambda: True, timeout = "1m"), triage.explain("pod/bb")
watch, logs = pod.watch("app"), pod.follow("bb")
watch.close(), logs.close(), k8s.merge(k8s.watch("cm")).close()`,
	"commands": `
pod.exec("bb", "touch /tmp/a", stdin = "a")
pod.exec("bb", "true", read_only = True)
pod.exec("bb", "touch /tmp/b", resumable = True)
session = pod.session("bb")
pod.exec(session, "touch /tmp/c")
session.close()`,
	"a read-only command that needs a spool": `
pod.exec("bb", "true", resumable = True, **{"read_only": True})`,
	"streams": `
stream = pod.stream("bb", "read line; echo got $line; cat", stdin = True)
stream.write("a\n"), stream.expect("got", "1m"), stream.close_stdin(), stream.wait(), stream.close()`,
	"processes": `
process = pod.start("bb", "sleep 600", id = "a")
process.poll(), process.follow(), process.kill()
process.wait(check = False)
process.discard()`,
	"a process that is there": `
process = pod.join("bb", "there")
process.kill()
process.discard()`,
	"copies": `
pod.write("bb", "/tmp/a", "a")
pod.upload("bb", folder + "/kept", "/tmp/b")
pod.download("bb", "/etc/hostname", folder + "/new")
pod.forward("bb", 80).close()`,
	"debugging": `
pod.debug("bb", ["true"])
pod.exec(pod.debug_session("bb"), "true")`,
	"a copy to debug": `
pod.debug("bb", ["true"], copy = True)`,
	"writes": `
k8s.create(config("a"))
k8s.apply([config("b"), config("c")])
k8s.patch("cm/a", patch = {"data": {"a": "b"}})
k8s.delete("cm/b")
k8s.delete("secret/db")
pod.evict("bb")`,
	"steps": `
confirm("Go on?")
on_failure(lambda _: k8s.delete("secret/db"))
defer(k8s.create, config("b"))
step("a", k8s.create, config("a")), remember("a", 1)`,
	"this machine": `
fs.mkdir(folder + "/a"), fs.write(folder + "/a/b", "b"), fs.remove(folder + "/kept")
local.exec(["touch", folder + "/c"]), local.stream(["touch", folder + "/d"]).wait()
http.post(url), http.request("PUT", url)
k8s.get("pod/bb")`,
	"a bundle": `
triage.bundle(["pod/bb"], folder + "/bundle")`,
	"a job": `
job.run({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "a"}, "spec": {"template": {"spec": {
    "restartPolicy": "Never", "containers": [{"name": "a", "image": image, "command": ["true"]}]}}}})`,
	"rollouts": `
rollout.wait(rollout.restart("deploy/web"))
rollout.wait(rollout.set_image("deploy/web", image))
k8s.scale("deploy", "web", 1)`,
	"an undo": `
rollout.wait(rollout.undo("deploy/web"))`,
}

// previewedElsewhere need a node to themselves, as in the test of the drain example, or for a real run a terminal.
var previewedElsewhere = []string{"node.cordon", "node.uncordon", "node.drain", "pod.shell"}

const samplePrelude = `
load("@std/job.star", job_run = "run")
load("@std/rollout.star", "restart", "set_image", "undo", "wait")
load("@std/triage.star", "bundle", "explain")
job, triage = struct(run = job_run), struct(bundle = bundle, explain = explain)
rollout = struct(restart = restart, set_image = set_image, undo = undo, wait = wait)

def config(name):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}

def main(folder, url, image, after_change = False):
    lock("a")
    if after_change:
        k8s.create(config("first"))`

func TestThePreviewSamplesCallEverything(t *testing.T) {
	t.Parallel()
	want := func(name string) {
		for _, code := range previewSamples {
			if strings.Contains(samplePrelude+code, name+"(") || strings.Contains(code, "catch("+name) {
				return
			}
		}
		if !slices.Contains(previewedElsewhere, name) {
			t.Errorf("%s has no sample, so nothing shows that its preview is right", name)
		}
	}
	for _, module := range builtins.Modules(builtins.Options{}) {
		for i, entry := range reference.Entries(module) {
			if i >= len(module.Builtins) || module.Builtins[i].Effect != runtime.Computes {
				want(entry.Name)
			}
		}
		for _, owner := range module.Types {
			for _, method := range owner.Methods {
				if method.Effect != runtime.Computes {
					want(owner.Name + "." + method.Name)
				}
			}
		}
	}
}

func TestAPreviewChangesNothingAndListsWhatARealRunDoes(t *testing.T) {
	t.Parallel()
	for name, code := range previewSamples {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := prepareForSample(t, code)
			var posts atomic.Int64
			server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
				if req.Method != http.MethodGet {
					posts.Add(1)
				}
			}))
			defer server.Close()
			folder, user := t.TempDir(), newWatchedUser(t, c, allRights)
			user.mayPoll = strings.Contains(code, "pod.join(")
			testkit.Must(t, os.WriteFile(filepath.Join(folder, "kept"), []byte("a"), 0o600))
			args := []string{
				"--yes", "--debug-image", c.Image,
				writeScript(t, "sample.star", samplePrelude+strings.ReplaceAll(code, "\n", "\n    ")),
				"--folder", folder, "--url", server.URL, "--image", c.Image,
			}

			previewed := user.preview(t, args...)
			user.mayPoll = false
			later := user.preview(t, append(args, "--after-change")...)
			wantEqual(t, len(later.ran), 0)
			wantEqual(t, posts.Load(), 0)
			wantEqual(t, contentsOf(t, folder), "kept=a")
			if previewed.ExitCode != 0 || later.Outcome == preview.Failed {
				t.Fatalf("got %q and %q\n%s%s", previewed.Summary, later.Summary, previewed.stderr, later.stderr)
			}
			previewed.wantListed(t, user.run(t, 0, ``, args...))
			wantEqual(t, int(posts.Load()), strings.Count(actionsOf(previewed.Report), "http."))
		})
	}
}

func prepareForSample(t *testing.T, code string) *testkit.Cluster {
	c := newCluster(t)
	c.StartShellPod("bb")
	c.Create("{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {key: hunter2}}")
	if strings.Contains(code, "deploy/web") {
		deployWeb(t, c)
		expect(t, c, 0, ``, "run", "-e", `load("@std/rollout.star", "restart", "wait"); wait(restart("deploy/web"))`)
	}
	if strings.Contains(code, `"there"`) {
		expect(t, c, 0, ``, "run", "-e", `pod.start("bb", "sleep 600", id = "there")`)
	}
	return c
}

func contentsOf(t *testing.T, folder string) string {
	var entries []string
	testkit.Must(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); path != folder { // a folder has none
			entries = append(entries, entry.Name()+"="+string(content))
		}
		return err
	}))
	return strings.Join(entries, " ")
}
