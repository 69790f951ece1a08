//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kstar-run/kstar/internal/testkit"
)

// twins has kubectl work on an object called theirs, and kstar on one called ours.
type twins struct {
	*testing.T
	cluster *testkit.Cluster
}

func (w twins) output(program string, args ...string) string {
	w.Helper()
	cmd := command(w.T, w.cluster, w.cluster.Config, "kstar")
	cmd.Path, cmd.Args = "/usr/bin/env", append([]string{"env", strings.Replace(program, "kstar", cmd.Path, 1)}, args...)
	out, err := cmd.Output()
	if err != nil {
		w.Fatalf("%s %q: %v", program, args, err)
	}
	return string(out)
}

func (w twins) wantAlike(kind, fields string) {
	w.Helper()
	read := func(name string) string {
		return strings.ReplaceAll(w.output("kubectl", "get", kind, name, "-o", "jsonpath="+fields), name, "NAME")
	}
	wantEqual(w.T, read("ours"), read("theirs"))
}

func TestRolloutsChangeWhatKubectlChanges(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := twins{t, newCluster(t)}
			settle := fmt.Sprintf(`[k8s.wait(o, until = lambda o: True) for o in k8s.list(%q)]`, kind)
			for _, name := range []string{"ours", "theirs"} {
				w.cluster.Create(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s, annotations: {first: a}}, spec: {selector: {matchLabels: {app: %[2]s}},
					template: {metadata: {labels: {app: %[2]s}}, spec: {nodeSelector: {no: node}, initContainers: [{name: setup, image: a}],
					containers: [{name: main, image: a}, {name: side, image: a}]}}}}`, kind, name)
				w.output("kstar", "run", "-e", settle)
				w.cluster.Patch("apps/v1/"+kind, name, `{metadata: {annotations: {first: null, later: b}}, spec: {template: {spec: {hostname: h}}}}`)
			}
			for _, step := range [][2]string{
				{"set image %s side=b", `set_image(%q, "side=b")`}, {"set image %s *=c", `set_image(%q, "*=c")`},
				{"rollout undo %s", "undo(%q)"}, {"rollout undo %s", "undo(%q)"},
				{"rollout undo %s --to-revision=1", "undo(%q, 1)"}, {"rollout undo %s", "undo(%q)"},
			} {
				w.output("kstar", "run", "-e", settle)
				w.output("kubectl", strings.Fields(fmt.Sprintf(step[0], kind+"/theirs"))...)
				w.output("kstar", "run", "-e", `load("@std/rollout.star", "set_image", "undo"); `+fmt.Sprintf(step[1], kind+"/ours")+"; "+settle)
				w.wantAlike(kind, "{.spec}{.metadata.annotations}")
			}
		})
	}
}

func TestAJobOfACronJobIsKubectls(t *testing.T) {
	t.Parallel()
	w := twins{t, newCluster(t)}
	w.cluster.Create(`{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {schedule: "0 0 1 1 *", suspend: true, jobTemplate: {
		metadata: {labels: {a: b}, annotations: {c: d}},
		spec: {backoffLimit: 2, template: {spec: {restartPolicy: Never, containers: [{name: main, image: "$IMAGE", command: ["true"]}]}}}}}}`)
	w.output("kubectl", "create", "job", "theirs", "--from", "cronjob/nightly")
	w.output("kstar", "run", "-e", `load("@std/job.star", "run"); run("cronjob/nightly", name = "ours")`)
	w.wantAlike("job", "{.metadata.labels}{.metadata.annotations}{.metadata.ownerReferences[*].uid}{.metadata.ownerReferences[*].controller}"+
		"{.spec.backoffLimit}{.spec.template.spec}")
}
