"""Commands under an admission policy that allows only some."""

load("../lib.star", "fails")

def allow_only_cat(reason):
    for kind, spec in {
        "ValidatingAdmissionPolicy": {
            "matchConstraints": {
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": cluster.namespace}},
                "resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CONNECT"], "resources": ["pods/exec"]}],
            },
            "validations": [{"expression": "object.command[0] == 'cat'", "message": "only cat", "reason": reason}],
        },
        "ValidatingAdmissionPolicyBinding": {"policyName": cluster.namespace, "validationActions": ["Deny"]},
    }.items():
        defer(k8s.delete, k8s.create({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": cluster.namespace}, "spec": spec}))
    for _ in range(600):
        if catch(pod.exec, "bb", ["true"], verify = False)[1]:
            return
        sleep("100ms")
    fail("the policy has no effect")

def check_that_cat_runs(kind):
    assert.eq(pod.exec("bb", ["cat", "/etc/hostname"]).stdout, "bb\n")
    assert.eq(pod.exec("bb", ["cat"], stdin = "in").stdout, "in")
    fails(kind, "only cat", pod.exec, "bb", ["true"])
    fails(kind, "only cat", pod.exec, "bb", "cat /etc/hostname")
    for options in ({"verify": True}, {"workdir": "/"}, {"env": {"A": "1"}}, {"resumable": True}):
        fails(kind, "verify=False", pod.exec, "bb", ["cat", "/etc/hostname"], **options)
    fails(kind, "verify=False", pod.session, "bb")

def test_a_policy_that_forbids():
    allow_only_cat("Forbidden")
    check_that_cat_runs("forbidden")

def test_a_policy_that_finds_it_invalid():
    allow_only_cat("Invalid")
    check_that_cat_runs("invalid")
