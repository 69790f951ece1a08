"""Debugging a copy of a pod."""

load("lib.star", "container", "deployment", "fails", "make_pod", "wait_for")

def crashing():
    probe = {"exec": {"command": ["false"]}, "periodSeconds": 1, "failureThreshold": 1}
    main = container("main", command = ["sh", "-c"], args = ["echo boom; exit 3"], env = [{"name": "MODE", "value": "prod"}], livenessProbe = probe, readinessProbe = probe)
    main["resizePolicy"] = [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]
    make_pod("crash", labels = {"app": "crash"}, containers = [main])
    wait_for("crash", lambda p: p.restarts or p.containers[0].exit_code)

def names():
    return [p.name for p in pod.list()]

def test_a_copy_runs_another_command_in_the_crashing_container():
    crashing()
    result = pod.debug("crash", "sleep 3; echo $MODE $A; exit 7", copy = True, env = {"A": "$(MODE)"}, check = False)
    assert.eq((result.exit_code, result.stdout, result.container), (7, "prod $(MODE)\n", "main"))
    copy = k8s.get("pod", result.pod)
    assert.eq((copy.metadata.labels, copy.metadata.ownerReferences, copy.spec.containers[0].livenessProbe), ({}, [], None))
    assert.eq(fails("exit", "boom", pod.debug, "crash", copy = True).result.exit_code, 3)

def test_a_copy_with_an_image_gets_a_container_beside_the_others():
    result = pod.debug("bb", ["echo", "beside"], copy = True, image = cluster.image)
    assert.eq(result.stdout, "beside\n")
    assert.eq([c.name for c in k8s.get("pod", result.pod).spec.containers], ["main", result.container])
    assert.eq(k8s.get("pod/bb").spec.ephemeralContainers, [])

def test_a_session_in_a_copy_is_never_ready_and_takes_its_pod_along():
    crashing()
    session = pod.debug_session("crash", copy = True)
    assert.eq(pod.exec(session, "echo $MODE").stdout, "prod\n")
    assert.eq(wait_for(session.pod, lambda p: p.containers[0].ready).ready, False)
    session.close()
    assert.eq(names(), ["crash"])

def test_a_copy_that_keeps_its_labels_is_not_ready_and_has_no_dns_name():
    make_pod("db-0", labels = {"app": "db"}, hostname = "db-0", subdomain = "db")
    session = pod.debug_session("db-0", copy = True, keep_labels = True)
    copy = wait_for(session.pod, lambda p: p.containers[0].ready)
    assert.eq((copy.labels, copy.ready, copy.object.metadata.ownerReferences), ({"app": "db"}, False, []))
    assert.true(not copy.object.spec.subdomain)
    fails("invalid", "copy=True", pod.debug, "db-0", ["true"], keep_labels = True)

def test_no_controller_adopts_a_copy_that_keeps_its_labels():
    k8s.apply(deployment("web", "web"))
    original = pod.wait(selector = "app=web", count = 1)[0]
    result = pod.debug(original, "sleep 2; echo still here", copy = True, keep_labels = True)
    assert.eq(result.stdout, "still here\n")
    copy = k8s.get("pod", result.pod).metadata
    assert.eq(copy.labels, original.labels)
    assert.eq([(owner.kind, owner.uid, owner.controller) for owner in copy.ownerReferences], [("Pod", original.uid, True)])
    assert.eq([p.name for p in pod.list("deploy/web")], [original.name])

def test_nothing_is_left_after_an_error():
    fails("timeout", "has now been deleted", pod.debug, "bb", ["sleep", "600"], copy = True, timeout = "3s")
    fails("invalid", "no volume", pod.debug, "bb", ["true"], copy = True, mounts = {"absent": "/a"})
    fails("not_found", "absent", pod.debug, "node/absent", ["true"])
    fails("invalid", "a node has no containers", pod.debug, "node/absent", ["true"], copy = True)
    assert.eq(names(), ["bb"])

def test_a_copy_has_the_variables_of_the_original():
    def field(name, path):
        return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}

    env = [
        {"name": "HOST", "value": "db"},
        field("TEAM", "metadata.labels['team']"),
        field("NOTE", "metadata.annotations['note']"),
        {"name": "URL", "value": "pg://$(HOST):$(PORT)/$(TEAM)"},
    ]
    make_pod("app", labels = {"team": "blue"}, metadata = {"annotations": {"note": "$(HOST)"}}, containers = [container("main", env = env)])
    result = pod.debug("app", "echo $URL $NOTE", copy = True, env = {"HOST": "replica", "PORT": 1, "ZONE": "a"})
    assert.eq(result.stdout, "pg://replica:1/blue $(HOST)\n")
    assert.eq(pod.debug("app", "echo $URL", copy = True, env = {"URL": "own", "TEAM": "red"}).stdout, "own\n")
    assert.eq([v.name for v in k8s.get("pod", result.pod).spec.containers[0].env], ["PORT", "ZONE", "HOST", "TEAM", "NOTE", "URL"])

def test_a_container_that_could_only_run_as_root_is_not_added():
    fails("failed", "user=65534", pod.debug, "bb", ["true"], image = "busybox:1.37.0", profile = "restricted")
    fails("failed", "user=65534", pod.debug, "bb", ["true"], profile = "restricted", user = 0)
    assert.eq(k8s.get("pod/bb").spec.ephemeralContainers, [])
