package builtins_test

import (
	"strings"
	"testing"

	"github.com/kstar-run/kstar/builtins"
	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
	"github.com/kstar-run/kstar/runtime"
)

func TestTheStandardLibraryWorksInTheContextOfAnObject(t *testing.T) {
	const prelude = `
load("@std/job.star", "run")
load("@std/rollout.star", "restart", "undo", "wait")
load("@std/triage.star", "bundle")
for each in ("near", "far"):
    k8s.create("""
{apiVersion: batch/v1, kind: CronJob, metadata: {name: task}, spec: {schedule: "@daily", jobTemplate: {
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a, command: ["true"]}]}}}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 0, selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}
""", context = each if each == "far" else None)
near, far = k8s.get("cronjob/task"), k8s.get("cronjob/task", context = "far")
def jobs(): print([len(k8s.list("jobs", context = name)) for name in ("near", "far")])
`
	for script, want := range map[string]string{
		`print(k8s.context_of(near), k8s.context_of(far))`:         "None far",
		`run(far, name = "once"); run(far, name = "once"); jobs()`: "[0, 1]",
		`run(k8s.get("cj/task", context = "near")); jobs()`:        "[1, 0]",
		`run(run(far)); jobs()`:                                    "[0, 1]",
		`run(far, context = "near")`:                               core.KindInvalid,
		`run(far, namespace = "other")`:                            core.KindInvalid,
		`bundle([near, far], "x")`:                                 core.KindInvalid,
		`wait(undo(wait(restart(k8s.get("deploy/web", context = "far")))))
print([k8s.get("deploy/web", context = name).metadata.generation for name in ("near", "far")])`: "[1, 3]",
	} {
		clients := map[string]*core.Client{}
		for _, name := range []string{"near", "far"} {
			client, err := core.New(testkit.Simulated(t).Config, core.Options{})
			testkit.Must(t, err)
			t.Cleanup(client.Close)
			clients[name] = client
		}
		grants := builtins.Options{
			Client:    clients["near"],
			ClientFor: func(name string) (*core.Client, error) { return clients[name], nil },
			Contexts:  func() ([]string, string, error) { return []string{"far", "near"}, "near", nil },
		}
		var out strings.Builder
		err := run(bounded.Context(t), grants, prelude+script, runtime.RunOptions{Stdout: &out})
		if got := strings.TrimSpace(out.String()) + fault.KindOf(err); got != want {
			t.Errorf("%s: got %q (%v), want %q", script, got, err, want)
		}
	}
}
