//go:build e2e

package e2e

import (
	"testing"

	"github.com/kstar-run/kstar/core"
	"github.com/kstar-run/kstar/internal/fault"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// as returns a client for a new user who has the given rules, and so has what docs/rbac.md lists.
func as(t *testing.T, c *testkit.Cluster, user, rules string) *core.Client {
	c.Create("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %s}, rules: [%s]}", user, rules)
	c.Create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %[1]s},
		roleRef: {kind: Role, name: %[1]s}, subjects: [{kind: User, name: %[1]s}]}`, user)
	config := *c.Config
	config.Impersonate.UserName = user
	client := connect(t, c, &config)
	testkit.Eventually(t, "the role to take effect", func() bool {
		_, err := client.Status(bounded.Context(t), bb)
		return err == nil
	})
	return client
}

func rule(resource, verbs string) string {
	return "{apiGroups: [''], resources: [" + resource + "], verbs: [" + verbs + "], resourceNames: [bb]},"
}

func TestExecWithTheLeastRights(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	getPod := rule("pods", "get")
	for _, options := range []core.ExecOptions{{Command: []string{"false"}}, {Script: "false"}} {
		user := "argv"
		if options.Script != "" {
			user = "script"
		}
		_, err := as(t, c, user+"-none", getPod).Exec(bounded.Context(t), bb, options)
		wantError(t, err, core.KindForbidden, `{apiGroups: [""], resources: ["pods/exec"], verbs: ["create"]}`)
		_, err = as(t, c, user+"-create", getPod+rule("pods/exec", "create")).Exec(bounded.Context(t), bb, options)
		wantError(t, err, core.KindExit, "code 1")

		// Before Kubernetes 1.35, get is enough for WebSocket, and so for kubectl.
		_, err = as(t, c, user+"-get", getPod+rule("pods/exec", "get")).Exec(bounded.Context(t), bb, options)
		if minorVersion(t, c) >= 35 {
			wantEqual(t, fault.KindOf(err), core.KindForbidden)
		} else {
			wantError(t, err, core.KindExit, "code 1")
		}
	}
}

func TestDebugWithTheLeastRights(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	pods, log, add := rule("pods", "get, list, watch"), rule("pods/log", "get"), rule("pods/ephemeralcontainers", "patch")
	options := core.DebugOptions{Command: []string{"echo", "hi"}}
	for user, test := range map[string]struct{ rules, missing string }{
		"no-log":   {pods + add, `["pods/log"], verbs: ["get"]`},
		"no-patch": {pods + log, `["pods/ephemeralcontainers"], verbs: ["patch"]`},
		"no-list":  {rule("pods", "get") + log + add, `["pods"], verbs: ["list"]`},
		"no-watch": {rule("pods", "get, list") + log + add, `["pods"], verbs: ["watch"]`},
	} {
		_, err := as(t, c, user, test.rules).Debug(bounded.Context(t), bb, options)
		wantError(t, err, core.KindForbidden, test.missing)
	}
	client := as(t, c, "enough", pods+log+add)
	status, err := client.Status(bounded.Context(t), bb)
	testkit.Must(t, err)
	wantEqual(t, len(status.Containers), 1)

	result, err := client.Debug(bounded.Context(t), bb, options)
	testkit.Must(t, err)
	wantEqual(t, result.Stdout, "hi\n")
	_, err = client.Debug(bounded.Context(t), bb, core.DebugOptions{Command: []string{"no-such-program"}})
	wantError(t, err, core.KindFailed, "no-such-program") // without events, from the pod's status
}
