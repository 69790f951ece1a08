"""How pods start, finish, crash and terminate."""

load("lib.star", "container", "fails", "make_pod", "wait_for")

def debug(*args, **kwargs):
    return pod.debug(image = cluster.image, timeout = "3m", *args, **kwargs)

def sh(name, script, **fields):
    return container(name, command = ["sh", "-c", script], **fields)

def test_a_pod_finishes_with_its_code():
    for code, phase, status in [(0, "Succeeded", "Completed"), (4, "Failed", "Error")]:
        name = "once-%d" % code
        make_pod(name, restartPolicy = "Never", containers = [sh("main", "exit %d" % code)])
        p = wait_for(name, lambda p: p.phase in ("Succeeded", "Failed"))
        assert.eq((p.phase, p.status, p.containers[0].exit_code, p.ready), (phase, status, code, False))

def test_a_failed_init_container_holds_up_the_rest():
    make_pod("held", restartPolicy = "Never", initContainers = [sh("setup", "exit 2")])
    p = wait_for("held", lambda p: p.phase == "Failed")
    assert.eq((p.status, [c.state for c in p.containers]), ("Init:Error", ["waiting", "terminated"]))

def test_containers_share_a_volume_and_get_their_configuration():
    cluster.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"password": "hunter2"}})
    shared = [{"name": "work", "mountPath": "/work"}]
    make_pod("configured", volumes = [{"name": "work", "emptyDir": {}}], initContainers = [sh("setup", "echo made >/work/f", volumeMounts = shared)], containers = [
        container("main", volumeMounts = shared, workingDir = "/work", securityContext = {"readOnlyRootFilesystem": True}, env = [
            {"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}},
            {"name": "ME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        ]),
    ])
    wait_for("configured", lambda p: p.ready)
    assert.eq(pod.exec("configured", "cat f; echo $PASSWORD $ME; hostname").lines, ["made", "hunter2 configured", "configured"])
    fails("exit", "Read-only file system", pod.exec, "configured", ["touch", "/tmp/f"])

def test_a_missing_config_map_keeps_a_container_from_starting():
    make_pod("wanting", containers = [container("main", envFrom = [{"configMapRef": {"name": "late"}}])])
    assert.contains(wait_for("wanting", lambda p: p.status == "CreateContainerConfigError").problem, "late")

def test_a_pod_that_traps_sigterm_goes_before_its_grace_is_over():
    make_pod("polite", terminationGracePeriodSeconds = 3600, containers = [sh("main", "trap 'exit 0' TERM; touch /tmp/up; sleep 600 & wait")])
    wait_for("polite", lambda p: p.ready)
    pod.exec("polite", "until [ -e /tmp/up ]; do sleep 0.1; done")
    w = pod.watch(name = "polite", timeout = "3m")
    cluster.delete("v1/Pod", "polite")
    assert.eq(until_deleted(w).status.containers[0].exit_code, 0)

def test_a_finalizer_holds_a_pod_whose_containers_have_gone():
    make_pod("kept", metadata = {"finalizers": ["example.com/hold"]}, terminationGracePeriodSeconds = 1)
    wait_for("kept", lambda p: p.ready)
    w = pod.watch(name = "kept", timeout = "3m")
    cluster.delete("v1/Pod", "kept")
    p = wait_for("kept", lambda p: p.phase == "Failed")
    assert.eq((p.terminating, p.containers[0].exit_code), (True, 137))
    cluster.patch("v1/Pod", "kept", {"metadata": {"finalizers": None}})
    until_deleted(w)

def until_deleted(watch):
    for event in watch:
        if event.type == "DELETED":
            return event
    fail("the pod was not deleted")

def test_a_pod_that_is_deleted_under_a_command():
    make_pod("doomed")
    wait_for("doomed", lambda p: p.ready)

    def command():
        return catch(pod.exec, "doomed", "touch /tmp/started; sleep 600")[1].kind

    def delete():
        pod.exec("doomed", "until [ -e /tmp/started ]; do sleep 0.1; done")
        cluster.delete("v1/Pod", "doomed")

    assert.eq(parallel(lambda f: f(), [command, delete])[0], "lost")

def test_a_crashing_pod_explains_itself_and_can_be_debugged():
    make_pod("crashing", containers = [container("main", command = ["sh", "-c", "exit 3"])])
    p = wait_for("crashing", lambda p: p.restarts > 0 and p.containers[0].state != "running")
    assert.contains(p.problem, "exited with code 3")
    p = wait_for("crashing", lambda p: p.restarts > 1 and p.containers[0].state != "running")
    assert.eq(debug(p, ["echo", "still here"]).stdout, "still here\n")

def test_a_pod_that_is_being_deleted():
    make_pod("leaving", terminationGracePeriodSeconds = 20)
    wait_for("leaving", lambda p: p.ready)
    cluster.delete("v1/Pod", "leaving")
    p = pod.status("leaving")
    assert.eq((p.status, p.phase, p.ready, p.terminating), ("Terminating", "Running", False, True))
    fails("failed", "is terminating", debug, p, ["true"])
