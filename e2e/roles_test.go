package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/kstar-run/kstar/internal/testkit"
)

// allRights is a role for everything in a test's namespace.
const allRights = `{kind: Role, rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]}`

// generateRoles returns what kstar test --rbac writes.
func generateRoles(t *testing.T, c *testkit.Cluster, tests string) []byte {
	file := filepath.Join(t.TempDir(), "runbook.yaml")
	expect(t, c, 0, ``, "test", "--rbac", file, tests)
	roles, err := os.ReadFile(file)
	testkit.Must(t, err)
	return roles
}

// newServiceAccount returns the user name and the credentials of one in a real cluster, once its roles have taken effect.
func newServiceAccount(t *testing.T, c *testkit.Cluster, roles string) (user string, _ *rest.Config) {
	admin, err := kubernetes.NewForConfig(c.Config)
	testkit.Must(t, err)
	account := c.Create("{apiVersion: v1, kind: ServiceAccount, metadata: {generateName: %s-}}", c.Namespace).GetName()
	user = "system:serviceaccount:" + c.Namespace + ":" + account
	for document := range strings.SplitSeq(roles, "\n---\n") {
		var role rbacv1.Role
		testkit.Must(t, yaml.Unmarshal([]byte(document), &role))
		if len(role.Rules) == 0 {
			continue
		}
		role.Name, role.Namespace = account+role.Namespace, cmp.Or(role.Namespace, c.Namespace)
		grant(t, admin, c.Namespace, role, user)
	}
	token, err := admin.CoreV1().ServiceAccounts(c.Namespace).CreateToken(t.Context(), account,
		&authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	testkit.Must(t, err)
	config := rest.AnonymousClientConfig(c.Config)
	config.BearerToken = token.Status.Token
	return user, config
}

// grant makes a Role or a ClusterRole and its binding, which both go with the namespace of the test.
func grant(t *testing.T, admin kubernetes.Interface, home string, role rbacv1.Role, user string) {
	ctx, rbac := t.Context(), admin.RbacV1()
	owner, err := admin.CoreV1().Namespaces().Get(ctx, home, metav1.GetOptions{})
	testkit.Must(t, err)
	role.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: home, UID: owner.UID}}
	subjects, ref := []rbacv1.Subject{{Kind: "User", Name: user}}, rbacv1.RoleRef{Kind: role.Kind, Name: role.Name}
	if role.Kind == "ClusterRole" {
		role.Namespace = ""
		_, err = rbac.ClusterRoles().Create(ctx,
			&rbacv1.ClusterRole{ObjectMeta: role.ObjectMeta, Rules: role.Rules}, metav1.CreateOptions{})
		testkit.Must(t, err)
		_, err = rbac.ClusterRoleBindings().Create(ctx,
			&rbacv1.ClusterRoleBinding{ObjectMeta: role.ObjectMeta, Subjects: subjects, RoleRef: ref}, metav1.CreateOptions{})
	} else {
		_, err = rbac.Roles(role.Namespace).Create(ctx, &role, metav1.CreateOptions{})
		testkit.Must(t, err)
		_, err = rbac.RoleBindings(role.Namespace).Create(ctx,
			&rbacv1.RoleBinding{ObjectMeta: role.ObjectMeta, Subjects: subjects, RoleRef: ref}, metav1.CreateOptions{})
	}
	testkit.Must(t, err)

	rule := role.Rules[0]
	resource, subresource, _ := strings.Cut(rule.Resources[0], "/")
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user, ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace: role.Namespace, Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: resource,
			Subresource: subresource, Name: strings.Join(rule.ResourceNames, ""),
		},
	}}
	testkit.Eventually(t, "the role to take effect", func() bool {
		answer, err := admin.AuthorizationV1().SubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		return err == nil && answer.Status.Allowed
	})
}

// cronJobExample returns the role and the script of examples/cronjob.yaml.
func cronJobExample(t *testing.T) (role rbacv1.Role, script string) {
	manifests, err := os.ReadFile("../examples/cronjob.yaml")
	testkit.Must(t, err)
	documents := strings.Split(string(manifests), "\n---\n")
	var scripts struct{ Data map[string]string }
	testkit.Must(t, yaml.Unmarshal([]byte(documents[1]), &role))
	testkit.Must(t, yaml.Unmarshal([]byte(documents[3]), &scripts))
	return role, writeScript(t, "script.star", scripts.Data["flush.star"])
}

func TestTheRoleOfTheCronJobExampleIsTheGeneratedOne(t *testing.T) {
	t.Parallel()
	role, script := cronJobExample(t)
	tests := strings.TrimSuffix(script, ".star") + "_test.star"
	testkit.Must(t, os.WriteFile(tests, []byte(`
def test_flush():
    sim.pod("web-0", labels = {"app": "web"})
    sim.program("cachectl", "true")
    assert.eq(sim.run("script.star", selector = "app=web").exit_code, 0)`), 0o600))
	var generated rbacv1.Role
	testkit.Must(t, yaml.Unmarshal(generateRoles(t, newCluster(t), tests), &generated))
	generated.Name = role.Name
	wantEqual(t, generated.String(), role.String())
}
