package e2e

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/kstar-run/kstar/internal/sim"
	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

// A service is a running one of those in examples/embed.
type service struct {
	t              *testing.T
	address        string
	stdout, stderr *buffer
}

func startService(t *testing.T, c *testkit.Cluster, program string, args ...string) service {
	s := service{t: t, stdout: &buffer{}, stderr: &buffer{}}
	cmd := command(t, c, c.Config, program, append([]string{"127.0.0.1:0"}, args...)...)
	cmd.Stdout, cmd.Stderr = s.stdout, s.stderr
	testkit.Must(t, cmd.Start())
	t.Cleanup(func() { cmd.Process.Kill(); cmd.Wait() })
	s.stderr.await(t, "\n")
	s.address = strings.TrimSpace(strings.TrimPrefix(s.stderr.String(), "listening on "))
	return s
}

// call posts as a user, and returns the status code and the body of the answer.
func (s service) call(user, path, body string) string {
	req, _ := http.NewRequestWithContext(bounded.Context(s.t), http.MethodPost, "http://"+s.address+"/"+path, strings.NewReader(body))
	req.Header.Set("X-Forwarded-User", user)
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	answer, _ := io.ReadAll(resp.Body)
	return fmt.Sprint(resp.StatusCode, " ", string(answer))
}

// testService has two users call the service of examples/embed at once, each in a namespace of their own.
func testService(t *testing.T, c *testkit.Cluster) {
	namespaces := map[string]string{"alice": c.Namespace, "bob": c.Namespace + "-b"}
	c.Create("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", namespaces["bob"])
	for user, namespace := range namespaces {
		expect(t, c, 0, `^$`, "run", "-n", namespace, "-e", fmt.Sprintf(`k8s.create("""{apiVersion: rbac.authorization.k8s.io/v1,
			kind: RoleBinding, metadata: {name: operator}, roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: User, name: %s}]}""")`, user))
	}
	if c.Sim == nil {
		defer c.Delete("v1/Namespace", namespaces["bob"])
	}
	service := startService(t, c, "embed", "../testdata/embed/ops.star")
	audit, log, call := service.stdout, service.stderr, service.call
	want := func(text, pattern string) {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("got %s, want %s", text, pattern)
		}
	}
	var users sync.WaitGroup
	for user, namespace := range namespaces {
		testkit.Eventually(t, "the role of "+user, func() bool {
			return strings.HasPrefix(call(user, namespace+"/main", `{"selector": "app=none"}`), "200")
		})
	}
	for i := range 5 {
		for user, namespace := range namespaces {
			users.Go(func() {
				got := call(user, namespace+"/note", fmt.Sprintf(`{"text": "n%d"}`, i))
				want(got, `^200 {"id":"\w+","exitCode":0,"value":"`+namespace+`"}`)
				id, _, _ := strings.Cut(strings.TrimPrefix(got, `200 {"id":"`), `"`)
				audit.await(t, id)
				log.await(t, fmt.Sprintf(" target=n%d invocation=%s took=", i, id))
				want(log.String(), fmt.Sprintf(`INFO action name=\w+ target=n%d invocation=%s took=`, i, id))
				want(audit.String(), fmt.Sprintf(`"namespace":%q,"name":"n%d".*"user":%q,"invocation":%q,"fields":{"function":"note"}`, namespace, i, user, id))
			})
		}
	}
	users.Wait()
	want(call("alice", c.Namespace+"/main", `{"selector": "app"}`), `^200 .*"value":{"bare":1,"bb":"Linux"}`)
	want(call("bob", namespaces["bob"]+"/note", `{"text": "x", "where": "`+c.Namespace+`"}`), `^422 .*"kind":"denied"`)
	audit.await(t, `"outcome":"denied"`)
	want(call("", c.Namespace+"/main", "{}"), `^401`)
	want(call("alice", c.Namespace+"/absent", "{}"), `^404`)
	want(call("alice", c.Namespace+"/main", "[]"), `^400 .*JSON object`)
	if c.Sim != nil { // which has no RBAC
		testkit.Must(t, c.Sim.Refuse(sim.Refusal{User: "bob"}))
	}
	want(call("bob", c.Namespace+"/main", `{"selector": "app"}`), `^422 .*"kind":"forbidden"`)
}
