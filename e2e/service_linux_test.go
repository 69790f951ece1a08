package e2e

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/internal/testkit"
)

func TestAServiceOutlivesOtherPeoplesScripts(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	c.Create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: operator},
		roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: User, name: alice}]}`)
	if c.Sim != nil { // which has no RBAC
		testkit.Must(t, c.Sim.Refuse(sim.Refusal{User: "bob"}))
	}
	testkit.Must(t, buildInto(binDir, "../examples/embed/tenants"))
	service := startService(t, c, "tenants")
	const ordinary = `print(pod.exec("bb", ["uname"]).stdout)`
	testkit.Eventually(t, "the role of alice", func() bool {
		return strings.HasPrefix(service.call("alice", c.Namespace, ordinary), "200 Linux")
	})
	service.stderr.await(t, `"user":"alice"`)

	const tooMuchMemory = `^422 the run has failed: it used up its 512 MiB`
	for _, test := range []struct{ user, script, want string }{
		{"alice", `print(len([str(i) * 1000 for i in range(20000)]))`, `^200 20000\n$`},
		{"alice", "def main():\n  return {'a': [[[[[[[[[[[[1]]]]]]]]]]]] == [[[[[[[[[[[[1]]]]]]]]]]]]}", `^200 {"a":true}\n$`},
		{"alice", "def main():\n  for i in range(200):\n    garbage = 'x' * 10000000", `^200 $`},
		{"alice", `kept = [str(i) * 1000000 for i in range(2000)]`, tooMuchMemory},
		{"alice", `print(len([0] * 100000000))`, tooMuchMemory}, // in one piece
		{"alice", "def main():\n  while True:\n    print('x' * 1000)", `printed more than 1 MiB`},
		{"alice", `pod.forward("bb", 80)`, `^422 error \(denied\): .*this service opens no ports`},
		{"alice", `fs.read("main.go")`, `^422 error \(denied\)`},
		{"alice", `local.exec(["true"])`, `^422 error \(denied\)`},
		{"alice", `env.get("KUBECONFIG")`, `^422 error \(denied\)`},
		{"alice", `load("../examples/tour.star", "main")`, `^422 .*load`},
		{"alice", `pod.list(namespace = "default")`, `^422 error \(denied\)`},
		{"alice", `print(`, `^422 error: .*script.star:1`},
		{"bob", ordinary, `^422 error \(forbidden\)`},
		{"", ordinary, `^401`},
		{"alice", ordinary, `^200 Linux`},
	} {
		if got := service.call(test.user, c.Namespace, test.script); !regexp.MustCompile("(?s)" + test.want).MatchString(got) {
			t.Errorf("%s: got %.300q, want %s", test.script, got, test.want)
		}
	}

	wantEqual(t, service.call("alice", c.Namespace+"?timeout=-1s", ordinary)[:3], "400")

	// Neither script ever ends by itself. The first can be stopped, and the second cannot.
	for _, endless := range []string{"sleep('1h')", "max(range(1 << 62))"} {
		testkit.WithEnoughTime(t, func(limit time.Duration) bool {
			got := service.call("alice", c.Namespace+"?timeout="+limit.String(),
				"def main():\n  defer(print, 'deferred')\n  defer(sleep, '1ms')\n  print('begun')\n  "+endless)
			if !strings.Contains(got, "begun") {
				return false
			}
			canStop := strings.HasPrefix(endless, "sleep")
			if !strings.Contains(got, "it took more than") || strings.Contains(got, "deferred\n") != canStop ||
				strings.Contains(got, "signal: killed") == canStop {
				t.Errorf("%s: got %q", endless, got)
			}
			return true
		})
	}
}
