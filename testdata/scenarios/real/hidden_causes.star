"""Causes that the real controllers and the kubelet tell late, in passing, or together with a password."""

load("@std/job.star", "run")
load("@std/rollout.star", "set_image", "undo", "wait")
load("@std/triage.star", "explain")
load("../lib.star", "config_map", "container", "deployment", "fails", "job", "make_pod")

def problem_with(part, name):
    wait_until(lambda: part in (pod.status(name).problem or ""), every = "300ms", timeout = "10m")  # events can be late

def test_a_change_that_a_quota_has_refused_is_undone():
    web = wait(k8s.create(deployment("web", "web", replicas = 0)))
    quota = k8s.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "sets"}, "spec": {"hard": {"count/replicasets.apps": "1"}}})
    k8s.wait(quota, until = lambda latest: latest.status.used.get("count/replicasets.apps") == "1")
    changed = set_image(web, "other:2")
    wait_until(lambda: any([c.reason == "ReplicaSetCreateError" for c in k8s.get(web).status.conditions]), every = "300ms", timeout = "3m")
    fails("timeout", "exceeded quota", wait, changed, "1s")
    assert.eq(wait(undo(changed)).spec.template, web.spec.template)

def test_so_is_one_for_which_a_daemon_set_can_make_no_pod():
    manifest = dict(deployment("agent", "agent"), kind = "DaemonSet")
    manifest["spec"]["template"]["spec"]["nodeSelector"] = {"no": "node"}
    agent = wait(k8s.create(manifest))
    changed = k8s.patch(agent, {"spec": {"template": {"spec": {"nodeSelector": None, "serviceAccountName": "absent"}}}})
    assert.eq(undo(changed).spec.template, agent.spec.template)

def test_the_container_that_matches_the_failure_policy_gives_the_code():
    policy = {"rules": [{"action": "FailJob", "onExitCodes": {"operator": "In", "values": [42]}}]}
    manifest = job("policy", "exit 3", podFailurePolicy = policy)
    manifest["spec"]["template"]["spec"]["containers"].append(container("second", command = ["sh", "-c", "exit 42"]))
    fails("exit", "/second exited with code 42", run, manifest, timeout = "3m")

def test_the_index_that_has_failed_gives_the_code():
    policy = {"rules": [{"action": "FailIndex", "onExitCodes": {"operator": "In", "values": [42]}}]}
    manifest = job("indexed", "exit $((JOB_COMPLETION_INDEX * 42))", completionMode = "Indexed", completions = 2, parallelism = 2, backoffLimitPerIndex = 1, podFailurePolicy = policy)
    fails("exit", "exited with code 42; its failed indexes are 1", run, manifest, timeout = "3m")

def test_the_commands_of_probes_and_hooks_are_not_quoted():
    make_pod("probed", containers = [container("main", readinessProbe = {"exec": {"command": ["sh", "-c", "sleep 5; : hunter2"]}, "periodSeconds": 1})])
    make_pod("hooked", containers = [container("main", lifecycle = {"postStart": {"exec": {"command": ["sh", "-c", "exit 3; : hunter2"]}}})])
    problem_with("Readiness probe ", "probed")
    assert.lacks(explain("probed"), "hunter2")
    for event in pod.watch(name = "hooked", timeout = "3m"):
        assert.lacks(event.status.problem or "", "hunter2")
        if event.status.status in ("PostStartHookError", "CrashLoopBackOff"):
            break
    problem_with("hook", "hooked")
    assert.lacks(explain("hooked"), "hunter2")

def test_a_container_s_own_last_words_are_kept():
    words = 'unknown command "migrate", see https://ci.example/run?id=42'
    make_pod("ended", restartPolicy = "Never", containers = [dict(container("main"), command = ["sh", "-c", 'echo "$0" >/dev/termination-log; exit 1', words])])
    problem_with(words, "ended")

def test_a_container_can_be_entered_during_its_hook():
    hook = {"postStart": {"exec": {"command": ["sh", "-c", "until [ -e /tmp/go ]; do sleep 0.2; done"]}}}
    make_pod("starting", volumes = [{"name": "v", "configMap": {"name": "late"}}], containers = [container("main", lifecycle = hook, volumeMounts = [{"name": "v", "mountPath": "/v"}])])
    problem_with('"late" not found', "starting")
    pod.wait("starting", until = lambda p: p.status == "ContainerCreating", timeout = "3m")  # the event can come first
    fails("unavailable", "is not running (ContainerCreating)", pod.exec, "starting", ["true"])
    fails("unavailable", "is not running (ContainerCreating)", pod.exec, "starting", ["cat"], stdin = "a")
    fails("unavailable", "is not running (ContainerCreating)", pod.exec, "starting", ["true"], resumable = True, timeout = "1m")
    fails("unavailable", "is not running (ContainerCreating)", pod.session, "starting")
    config_map("late")
    problem_with("container main has started", "starting")
    pod.exec("starting", "touch /tmp/go")
    pod.wait("starting", timeout = "3m")

def test_the_claim_that_is_not_bound_is_named():
    spec = {"storageClassName": "absent", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    for name in ("a", "b", "unused"):
        k8s.create({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec})
    make_pod("waiting", volumes = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in ("a", "b")])
    problem_with("its claims a, b are not bound", "waiting")

def test_a_namespace_says_what_is_left_in_it():
    name = cluster.namespace + "-held"
    k8s.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    held = k8s.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "held", "namespace": name, "finalizers": ["example.org/hold"]}})
    defer(k8s.patch, held, {"metadata": {"finalizers": None}})
    k8s.delete("namespace", name, wait = False)
    k8s.wait("namespace", name, "NamespaceFinalizersRemaining", timeout = "3m")
    fails("timeout", "example.org/hold", k8s.wait, "namespace", name, "deleted", timeout = "1s")
