package e2e

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/internal/preview"
	"github.com/kstar-run/kstar/internal/testkit"
)

// A server's dry runs do not add up, so kstar works out all but the first write of each object.
func TestRandomWritesLeaveInAPreviewWhatTheyLeaveInARealRun(t *testing.T) {
	t.Parallel()
	printed := regexp.MustCompile(`(?m)^step .*`)
	for seed := range testkit.Seeds[uint64](2, 8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			c, random := newCluster(t), rand.New(rand.NewPCG(seed, 0))
			user := newWatchedUser(t, c, allRights)
			for range 3 { // each begins with the objects that the last has left
				var steps []string
				for range 20 {
					steps = append(steps, fmt.Sprintf("%d%d%d", random.IntN(4), random.IntN(7), random.IntN(3)))
				}
				args := []string{"../testdata/preview_writes.star", "--steps", strings.Join(steps, "_")}
				previewed := printed.FindAllString(user.preview(t, args...).stderr, -1)
				out, err := command(t, c, user.config, "kstar", append([]string{"run"}, args...)...).Output()
				testkit.Must(t, err)
				wantEqual(t, len(previewed), len(steps))
				for i, want := range printed.FindAllString(string(out), -1) {
					if previewed[i] != want {
						t.Fatalf("after %q the preview has\n%s\nand the real run\n%s", steps[:i], previewed[i], want)
					}
				}
			}
		})
	}
}

const previewPrelude = `
def new(kind, name, **fields):
    return dict(fields, apiVersion = "v1", kind = kind, metadata = {"name": name})
def labels(**changed):
    return {"metadata": {"labels": changed}}
`

// wantPreview checks the status of a script's preview, and its entries and summary, with a line for each.
func (u *watchedUser) wantPreview(t *testing.T, code string, status int, pattern string) {
	t.Helper()
	result := u.preview(t, "-e", previewPrelude+code)
	var lines []string
	for _, e := range result.Entries {
		lines = append(lines, fmt.Sprintf("%s %s %s(%s) %s", e.Action, e.Target, e.Detail, e.State, e.Reason))
	}
	text := strings.Join(append(lines, result.Summary...), "\n")
	if result.ExitCode != status || !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("%s\ngot status %d and\n%s\n%swant %d and %s", code, result.ExitCode, text, result.stderr, status, pattern)
	}
}

func TestAPreviewSaysWhatItCannotKnow(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	deployWeb(t, c)
	c.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
	user := newWatchedUser(t, c, allRights)
	const change, stopped = `k8s.patch("cm", "a", labels(a = "a"))` + "\n", preview.StatusStopped
	for _, test := range []struct {
		code    string
		status  int
		pattern string
	}{
		{change + `pod.read("bb", "/a") == pod.read("bb", "/a")`, stopped, `needs the result of the read`},
		{`catch(fail, [pod.exec("bb", "true")])`, stopped, `fails with the result of a call that was not made`},
		{change + `while k8s.get("cm/a"): pass`, stopped, `polls the cluster`},
		{change + `while k8s.get("cm/a"): sleep(1)`, stopped, `polls the cluster`},
		{`pod.shell("bb")`, 0, `bb \(not run\)`},
		{change + `pod.wait("deploy/web")`, 1, `the script fails`},
		{change + `k8s.wait("deploy/typo", until = "Available")`, 0, `(?s)no such object now.*may fail or differ.* at: 2`},
		{`local.exec(["true"]); k8s.scale("deploy", "web", 2)`, 0, `(?s)\(unchanged\).*later reads came from`},
		{`pod.exec("bb", "true"); k8s.create(new("ConfigMap", "a"))`, stopped, `perhaps only because they were not made`},
		{change + `k8s.create(new("ConfigMap", "a"))`, 1, `\(refused\) .*already exists`},
		{
			`old = k8s.get("cm/a").metadata.resourceVersion` + "\n" + change +
				`k8s.patch("cm", "a", {"metadata": {"resourceVersion": old}})`, 1, `\(refused\) .*has been modified`,
		},
		{
			`k8s.scale("deploy", "web", 3)
k8s.patch("deploy", "web", {"status": {"collisionCount": 1}}, subresource = "status")
k8s.scale("deploy", "web", 1)`, 0, `collisionCount: \(none\) -> 1.*\n.*replicas: 3 -> 1`,
		},
	} {
		user.wantPreview(t, test.code, test.status, test.pattern)
	}
}
