"""How a target, a container and a selector are understood."""

load("lib.star", "container", "fails", "make_pod", "take", "wait_for")

def test_every_form_of_target():
    status = pod.status("bb")
    event = take(pod.watch(name = "bb"), 1)[0]
    for target in ("bb", "pod/bb", "po/bb", status, status.object, event):
        assert.eq(pod.exec(target, ["true"]).pod, "bb")

def test_a_service_means_its_best_pod():
    make_pod("web-pending", {"app": "web"}, schedulerName = "nobody")
    cluster.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": {"selector": {"app": "web"}, "ports": [{"port": 80}]}})
    fails("unavailable", "web-pending is not running", pod.exec, "svc/web", ["true"])
    make_pod("web-ready", {"app": "web"})
    wait_for("web-ready", lambda p: p.ready)
    make_pod("web-younger", {"app": "web"}, schedulerName = "nobody")
    assert.eq(pod.exec("svc/web", ["true"]).pod, "web-ready")

def test_a_workload_object_is_a_selector():
    labels = {"app": "bb"}
    cluster.create({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "d"}, "spec": {
        "replicas": 0,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [container("main")]}},
    }})
    deployment = take(k8s.watch("deployments.apps", name = "d"), 1)[0].object
    expression = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["bb"]}]}
    for selector in ("app=bb", labels, deployment, deployment.spec.selector, expression):
        assert.eq([p.name for p in pod.list(selector)], ["bb"])
    assert.eq([pod.status(t).name for t in ("deploy/d", "deployment.apps/d", deployment)], ["bb"] * 3)

def test_nothing_selects_everything_by_accident():
    for selector in ("", " ", {}, {"matchLabels": {}}):
        fails("invalid", "would select everything", pod.list, selector)
    fails("invalid", "app is None", pod.list, {"app": None})
    fails("invalid", "would select everything", pod.watch, name = "")
    fails("invalid", "is a name", pod.list, "pod/web")

def test_text_stays_text():
    fails("invalid", "Invalid value", pod.list, {"app": "bb,other!=x"})
    fails("invalid", "is not a name", pod.status, "pod/../secrets")
    fails("invalid", "is not a name", pod.list, namespace = "a/b")
    fails("not_found", "bb?watch", pod.status, "bb?watch")
    assert.eq(list(pod.watch(name = "bb,status.phase=Running", timeout = "8s")), [])

def test_bad_targets():
    fails("invalid", "not a pod or a workload", pod.status, "cm/x")
    fails("invalid", "is a selector", pod.status, "app=bb")
    fails("invalid", "leave out the kind", pod.watch, name = "pod/bb")
    fails("invalid", "has no name", pod.status, "")
    fails("invalid", "needs one namespace", pod.status, "bb", namespace = "*")
    fails("invalid", "contradicts", pod.status, pod.status("bb"), namespace = "other")
    fails("not_found", 'deployment "nope" not found', pod.status, "deploy/nope")

def test_all_namespaces_and_fields():
    mine = [p.name for p in pod.list(namespace = "*", fields = "metadata.name=bb") if p.namespace == cluster.namespace]
    assert.eq(mine, ["bb"])

def test_containers():
    make_pod("two", containers = [container("first"), container("second")], metadata = {
        "annotations": {"kubectl.kubernetes.io/default-container": "second"},
    })
    wait_for("two", lambda p: p.ready)
    assert.eq([pod.exec("two", ["true"], container = c).container for c in (None, "first")], ["second", "first"])
    fails("not_found", "did you mean first?", pod.exec, "two", ["true"], container = "frist")

def test_while_an_init_container_runs():
    make_pod("starting", initContainers = [container("setup")])
    p = wait_for("starting", lambda p: p.containers[1].state == "running")
    assert.eq((p.status, p.containers[1].kind), ("Init:0/1", "init"))
    err = fails("unavailable", "is not running (PodInitializing)", pod.exec, p, ["true"])
    assert.contains(err.hint, "init container setup is still running")
    assert.eq(pod.exec(p, ["echo", "hi"], container = "setup").stdout, "hi\n")
