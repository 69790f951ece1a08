package e2e

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/kstar-run/kstar/internal/testkit"
	"github.com/kstar-run/kstar/internal/testkit/bounded"
)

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
	audit, log := &buffer{}, &buffer{}
	service := command(t, c, c.Config, "embed", "127.0.0.1:0", "../testdata/embed/ops.star")
	service.Stdout, service.Stderr = audit, log
	testkit.Must(t, service.Start())
	defer service.Wait()
	defer service.Process.Kill()
	log.await(t, "\n")
	address := strings.TrimSpace(strings.TrimPrefix(log.String(), "listening on "))

	call := func(user, path, args string) string {
		req, _ := http.NewRequestWithContext(bounded.Context(t), http.MethodPost, "http://"+address+"/"+path, strings.NewReader(args))
		req.Header.Set("X-Forwarded-User", user)
		req.Close = true
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return err.Error()
		}
		defer resp.Body.Close()
		body, _ := io.ReadAll(resp.Body)
		return fmt.Sprint(resp.StatusCode, " ", string(body))
	}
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
	if c.Sim == nil { // which has no RBAC
		want(call("bob", c.Namespace+"/main", `{"selector": "app"}`), `^422 .*"kind":"forbidden"`)
	}
}
