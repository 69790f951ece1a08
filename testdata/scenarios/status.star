load("lib.star", "container", "fails", "make_pod")

def ended(name, code, reason):
    return {"name": name, "image": "i", "state": {"terminated": {"exitCode": code, "reason": reason}}}

def test_a_running_pod():
    p = pod.status("bb")
    assert.eq((p.name, p.namespace, p.status, p.phase, p.ready, p.terminating), ("bb", cluster.namespace, "Running", "Running", True, False))
    assert.eq((p.ready_count, p.container_count, p.restarts, p.problem, p.labels), (1, 1, 0, None, {"app": "bb"}))
    assert.eq((p.uid, p.node, p.ip), (p.object.metadata.uid, p.object.spec.nodeName, p.object.status.podIP))
    assert.eq(p.age < duration("1h"), True)
    c = p.containers[0]
    assert.eq((c.name, c.kind, c.image, c.ready, c.state, c.reason, c.exit_code), ("main", "app", cluster.image, True, "running", None, None))
    assert.eq([p.name for p in pod.list("app in (bb,bare)")], ["bare", "bb"])

def test_a_sidecar_killed_after_the_app_succeeded():
    make_pod("job", schedulerName = "nobody", restartPolicy = "Never", initContainers = [container("proxy", restartPolicy = "Always")])
    cluster.set_status("job", {
        "phase": "Succeeded",
        "conditions": [{"type": "Initialized", "status": "True"}],
        "initContainerStatuses": [ended("proxy", 137, "Error")],
        "containerStatuses": [ended("main", 0, "Completed")],
    })
    p = pod.status("job")
    assert.eq((p.status, p.problem, p.containers[1].kind, p.containers[1].exit_code), ("Completed", None, "sidecar", 137))

def test_a_lost_node():
    make_pod("stranded", schedulerName = "nobody")
    cluster.set_status("stranded", {
        "phase": "Running",
        "conditions": [{"type": "Ready", "status": "False"}],
        "containerStatuses": [{"name": "main", "image": "i", "ready": True, "state": {"running": {}}}],
    })
    p = pod.status("stranded")
    assert.eq((p.status, p.ready), ("Running", False))
    assert.contains(p.problem, "still reporting")

def test_status_of():
    fields = k8s.to_dict(pod.status("bb").object)
    assert.eq(pod.status_of(fields).status, "Running")
    fields["metadata"].update(deletionTimestamp = "2030-01-01T00:00:00Z", finalizers = ["example.com/hold"])
    p = pod.status_of(fields)
    assert.eq((p.status, p.phase, p.ready, p.terminating), ("Terminating", "Running", False, True))
    assert.contains(p.problem, "example.com/hold")
    fails("invalid", "not a pod", pod.status_of, {"kind": "ConfigMap", "metadata": {}})

def test_objects():
    o = pod.status("bb").object
    main = o.spec.containers[0]
    assert.eq((o["spec"]["containers"][0]["name"], main.name), ("main", "main"))
    assert.eq((o.spec.hostname, o.spec.hostPID, o.spec.initContainers, o.spec.nodeSelector), ("", False, [], {}))
    assert.eq((main.livenessProbe, o.metadata.deletionTimestamp, main.resources.limits), (None, None, {}))
    assert.eq(("hostname" in o.spec, "containers" in o.spec, type(o.metadata.labels)), (False, True, "dict"))
    assert.eq(k8s.dig(o, "spec", "containers", 0, "livenessProbe", "httpGet", default = "none"), "none")
    assert.eq(k8s.dig(o, "spec", "containers", -1, "name"), "main")
    assert.eq(k8s.dig(o, "spec", "containers", 1, "name"), None)
    assert.eq(o.spec, pod.status("bb").object.spec)
    assert.eq(json.decode(json.encode(o.spec.containers)), yaml.decode(yaml.encode(o.spec.containers)))
    assert.eq(pod.status_of({"apiVersion": "v1", "metadata": {"name": "x"}, "spec": {"fromTheFuture": {"a": 1}}}).object.spec.fromTheFuture.a, 1)

def test_a_listed_pod_is_the_pod_that_get_gives():
    # A real server sends the list as protobuf, and the one pod as JSON.
    def both():
        listed = [p.object for p in pod.list() if p.name == "bb"][0]
        got = k8s.get("pod/bb")
        return listed.metadata.resourceVersion == got.metadata.resourceVersion and (listed, got)

    listed, got = wait_until(both)
    assert.eq(json.encode(listed), json.encode(got))
