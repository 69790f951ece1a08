load("@std/node.star", "cordon", "drain", "uncordon")

def nodes(*names):
    sim.add([{"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}} for name in names])

def workload(kind, name, volumes = [], **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "main", "image": name}], "volumes": volumes}}
    spec.update(selector = {"matchLabels": {"app": name}}, template = template)
    sim.add({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})

def budget(name, **spec):
    sim.add({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name}, "spec": dict(spec, selector = {"matchLabels": {"app": name}})})

def on(node):
    return [p.name for p in pod.list(fields = "spec.nodeName=" + node)]

def test_the_budget_holds_at_every_moment():
    nodes("a", "b")
    workload("Deployment", "web", replicas = 3)
    budget("web", minAvailable = 2)
    changes = pod.watch(timeout = "5m")
    assert.eq([p.name for p in drain("a")], ["web-0", "web-1", "web-2"])
    ready, fewest = {}, 3
    for event in changes:
        ready[event.name] = event.status.ready
        if not event.initial:
            fewest = min(fewest, sum([1 for is_ready in ready.values() if is_ready]))
    assert.eq((fewest, on("a"), len(on("b"))), (2, [], 3))

def test_a_budget_that_never_yields_is_named():
    nodes("a")
    workload("Deployment", "web", replicas = 2)
    budget("web", maxUnavailable = 1)
    err = assert.fails("timeout", drain, "a", timeout = "2m")
    assert.contains(err.message, "1 of 2 pods are left")
    assert.contains(err.message, "disruption budget web")
    uncordon("a")
    assert.eq(len(pod.wait(selector = "app=web", count = 2)), 2)

def test_daemons_and_mirrors_stay():
    nodes("a")
    workload("DaemonSet", "agent", volumes = [{"name": "scratch", "emptyDir": {}}])
    sim.pod("static")
    sim.patch("static", {"metadata": {"annotations": {"kubernetes.io/config.mirror": "x"}}})
    assert.eq((drain("a"), on("a")), ([], ["agent-0", "static"]))

def test_what_would_be_lost_stops_it_before_any_change():
    nodes("a", "b")
    sim.pod("alone")
    sim.pod("orphan")
    sim.patch("orphan", {"metadata": {"ownerReferences": [{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "gone", "uid": "1", "controller": True}]}})
    workload("Deployment", "cache", volumes = [{"name": "scratch", "emptyDir": {}}])
    err = assert.fails("invalid", drain, "a")
    assert.eq([line.split(":")[0].strip() for line in err.message.splitlines()[1:]], ["default/alone", "default/cache-0", "default/orphan"])
    assert.fails("invalid", drain, "a", force = True)
    assert.eq((k8s.get("node/a").spec.unschedulable, len(on("a"))), (False, 3))
    drain("a", force = True, delete_local_data = True)
    assert.eq(on("a"), [])

def test_a_node_that_does_not_exist():
    for action in (cordon, uncordon, drain):
        assert.fails("not_found", action, "a,b=c")

def test_the_daemon_set_of_another_project_is_any_controller():
    nodes("a")
    workload("DaemonSet", "agent")
    sim.pod("kruise")
    sim.patch("kruise", {"metadata": {"ownerReferences": [{"apiVersion": "apps.kruise.io/v1alpha1", "kind": "DaemonSet", "name": "agent", "uid": "1", "controller": True}]}})
    assert.eq(([p.name for p in drain("a")], on("a")), (["kruise"], ["agent-0"]))

def test_an_outage_after_the_cordon_is_not_unavailable():
    nodes("a", "b")
    workload("Deployment", "web")
    sim.refuse("pods/eviction", kind = "unavailable")
    assert.fails("lost", drain, "a")
    assert.true(k8s.get("node/a").spec.unschedulable)

def test_a_pod_that_is_back_is_named_or_the_warning_says_why_not():
    nodes("a")
    workload("Deployment", "web")
    template = {"metadata": {"labels": {"app": "agent"}}, "spec": {"containers": [{"name": "main", "image": "agent"}], "tolerations": [{"operator": "Exists"}]}}
    sim.add({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "agent"}, "spec": {"selector": {"matchLabels": {"app": "agent"}}, "template": template}})
    run = sim.run("testdata/runbook.star", action = "maintain", argument = "a")
    warnings = [line for line in run.stderr.splitlines() if "has come" in line]
    assert.eq((run.exit_code, len(warnings)), (0, 1))
    assert.matches(warnings[0], "default/agent-0 has come to node a|has come back to it is not known")
