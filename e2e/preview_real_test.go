//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/kstar-run/kstar/internal/testkit"
)

func TestAPreviewReportsWhatTheClusterWouldRefuse(t *testing.T) {
	t.Parallel()
	c := withPods(t)
	c.Create("{apiVersion: v1, kind: ResourceQuota, metadata: {name: few}, spec: {hard: {secrets: 1, services: 0}}}")
	c.Create("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: bb}, spec: {minAvailable: 1, " +
		"selector: {matchLabels: {app: bb}}}}")
	c.Patch("v1/Namespace", c.Namespace, "{metadata: {labels: {pod-security.kubernetes.io/enforce: baseline}}}")
	const privileged = `k8s.create(new("Pod", "a", spec = {"hostPID": True, "containers": [{"name": "a", "image": "a"}]}))`
	expect(t, c, 0, ``, "run", "-e", previewPrelude+`
k8s.wait("quota/few", until = lambda q: q.status.used)
k8s.wait("pdb/bb", until = lambda b: b.status.currentHealthy == 1)`)

	user := newWatchedUser(t, c, allRights)
	user.wantPreview(t, privileged, 1, `\(refused\) .*violates PodSecurity`)
	user.wantPreview(t, `k8s.create(new("Service", "a", spec = {"ports": [{"port": 80}]}))`, 1, `\(refused\) .*exceeded quota`)
	user.wantPreview(t, `k8s.create([new("Secret", "a"), new("Secret", "b")])`, 0,
		`(?s)\(checked\).*\(not checked\) the quota few.*may fail or differ`)
	user.wantPreview(t, `pod.evict("bb"); pod.exec("bare", ["true"])`, 1, `\(held back\) .*disruption budget bb.*\nexec bare`)

	limited := newWatchedUser(t, c, `{kind: Role, rules: [{apiGroups: [""], resources: [pods], verbs: [get]},
		{apiGroups: [""], resources: [configmaps], verbs: [create, delete]}]}`)
	const create = `k8s.create(new("ConfigMap", "a"))` + "\n"
	limited.wantPreview(t, create+`k8s.delete("cm/a")`, 0, `2 changes$`)
	limited.wantPreview(t, create+`k8s.patch("cm", "a", labels(a = "a"))`, 1, `\(refused\) .*cannot patch`)
	limited.wantPreview(t, create+`k8s.create(new("ConfigMap", catch(k8s.get, "cm/a")[1].kind))`, 0, `configmap/forbidden`)
	for call, resource := range map[string]string{
		`pod.exec("bb", "true")`: "pods/exec", `pod.forward("bb", 80)`: "pods/portforward", `pod.evict("bb")`: "pods/eviction",
	} {
		limited.wantPreview(t, create+call, 1, `\(refused\) .*resource "`+resource)
	}
	limited.wantPreview(t, `lock("a")`, 1, `\(refused\) .*resource "leases`)
}

func TestAPreviewFollowsANamespaceFromItsDeletionToItsReturn(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
	user := newWatchedUser(t, c, strings.Replace(allRights, "Role", "ClusterRole", 1))
	user.wantPreview(t, `
here = k8s.current().namespace
k8s.delete("ns", here)
k8s.create(new("Namespace", here))
k8s.create(new("ConfigMap", "a"))`, 0, `create configmap/a \(not checked\) \n3 changes$`)
}

func TestAPreviewGivesAPodNoDefaultsOfAnotherNamespace(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.Create("{apiVersion: v1, kind: LimitRange, metadata: {name: a}, spec: {limits: [{type: Container, " +
		"default: {memory: 77Mi}}]}}")
	result := newWatchedUser(t, c, strings.Replace(allRights, "Role", "ClusterRole", 1)).preview(t, "-e", previewPrelude+`
other = k8s.create(new("Namespace", k8s.current().namespace + "-new")).metadata.name
k8s.create(new("Pod", "a", spec = {"containers": [{"name": "a", "image": "a"}]}), namespace = other)`)
	wantEqual(t, result.Changes, 2)
	wantEqual(t, strings.Contains(result.Entries[1].Diff, "77Mi"), false)
}

func TestAPreviewShowsAPlaceholderOnlyForTheAddressItself(t *testing.T) {
	t.Parallel()
	result := newWatchedUser(t, newCluster(t), allRights).preview(t, "-e", previewPrelude+`
address = k8s.create(new("Service", "a", spec = {"ports": [{"port": 80}]})).spec.clusterIP
local.exec(["allow", address + ":80", address + "/16"])`)
	command := result.Entries[1].Command
	wantEqual(t, command[1], "<new address>:80")
	wantEqual(t, strings.Contains(command[2], "<new address>"), false)
}

func TestAPreviewDoubtsARefusalThatAnEarlierChangeMayEnd(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	if minorVersion(t, c) < 30 {
		t.Skip("this cluster has no admission policies")
	}
	c.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {keep: a}}}")
	policy := c.Namespace
	expect(t, c, 0, ``, "run", "-e", `k8s.apply("""
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: `+policy+`}, spec: {
  matchConstraints: {
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [configmaps]}],
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: `+c.Namespace+`}},
    objectSelector: {matchLabels: {keep: a}}},
  validations: [{expression: "false"}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: `+policy+`},
  spec: {policyName: `+policy+`, validationActions: [Deny]}}""")`)
	defer expect(t, c, 0, ``, "run", "-e",
		`[k8s.delete("ValidatingAdmissionPolicy" + suffix, "`+policy+`") for suffix in ("Binding", "")]`)
	user := newWatchedUser(t, c, allRights)
	testkit.Eventually(t, "the policy", func() bool { return user.preview(t, "-e", `k8s.delete("cm/a")`).ExitCode == 1 })
	user.wantPreview(t, `k8s.patch("cm", "a", labels(keep = None)); k8s.delete("cm/a")`, 0,
		`(?s)delete configmap/a \(not checked\) the server refuses it without.*may fail or differ`)
}
