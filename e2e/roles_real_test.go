//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/kstar-run/kstar/internal/testkit"
)

func TestTheCronJobExampleNeedsEachOfItsRights(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	expect(t, c, 0, ``, "run", "-e", `pod.write("bb", "/bin/cachectl", "#!/bin/sh", mode = 0o755)`)
	whole, script := cronJobExample(t)
	run := func(role *rbacv1.Role, status int, pattern string) {
		role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return len(rule.Verbs) == 0 })
		manifest, err := yaml.Marshal(role)
		testkit.Must(t, err)
		newWatchedUser(t, c, string(manifest)).run(t, status, pattern, script, "--selector", "app=bb")
	}
	run(&whole, 0, `flushed 1`)
	for i, rule := range whole.Rules {
		for j, verb := range rule.Verbs {
			lacking := whole.DeepCopy()
			lacking.Rules[i].Verbs = slices.Delete(lacking.Rules[i].Verbs, j, j+1)
			run(lacking, 1, fmt.Sprintf(`resources: \[%q\], verbs: \[%q\]`, rule.Resources[0], verb))
		}
	}
}

func TestTheHintForASecretGivesARuleForThatOneAlone(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.Create("{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {key: hunter2}}")
	const rule = `{apiGroups: [""], resources: ["secrets"], resourceNames: ["db"], verbs: ["get"]}`
	read := []string{"-e", `k8s.secret("db", "key")`}
	newWatchedUser(t, c, "").run(t, 1, `\Q`+rule, read...)
	newWatchedUser(t, c, "{kind: Role, rules: ["+rule+"]}").run(t, 0, ``, read...)
}
