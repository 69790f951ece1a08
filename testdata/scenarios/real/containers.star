"""What only a container runtime and a kubelet can show."""

load("../lib.star", "container", "fails", "make_pod", "wait_for")

def debug(*args, **kwargs):
    return pod.debug(image = kwargs.pop("image", cluster.image), timeout = "3m", *args, **kwargs)

def test_30_mb_of_stdin_reach_a_file():
    for command in ("cat >/tmp/f", ["dd", "of=/tmp/f"]):
        pod.exec("bb", command, stdin = "x" * 30000000)
        assert.eq(int(pod.exec("bb", "wc -c </tmp/f; rm /tmp/f").stdout), 30000000)

def test_a_command_does_not_find_its_own_text_in_the_wrapper():
    processes = pod.exec("bb", ["env", "PATTERN=worker", "ps"], verify = True).stdout
    assert.eq(("kstar-run" in processes, "worker" in processes), (True, False))

def test_the_wrapper_leaves_no_process_behind():
    make_pod("tidy")
    wait_for("tidy", lambda p: p.ready)
    for _ in range(20):
        pod.exec("tidy", ["true"], stdin = "x")
    assert.eq(len(pod.exec("tidy", ["ps", "-o", "pid"]).lines), 3)  # the header, the pod's own process and ps

def test_a_pod_that_is_deleted_under_a_command():
    make_pod("doomed")
    wait_for("doomed", lambda p: p.ready)

    def command():
        return catch(pod.exec, "doomed", "touch /tmp/started; sleep 600")[1].kind

    def delete():
        pod.exec("doomed", "until [ -e /tmp/started ]; do sleep 0.1; done")
        cluster.delete("v1/Pod", "doomed")

    assert.eq(parallel(lambda f: f(), [command, delete])[0], "lost")

def test_debug_sees_a_shell_less_target():
    cluster.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "conf"}, "data": {"app.conf": "secret sauce\n"}})
    make_pod("locked", volumes = [{"name": "conf", "configMap": {"name": "conf"}}], containers = [{
        "name": "main",
        "image": cluster.bare_image,
        "securityContext": {"runAsUser": 65532, "runAsGroup": 65532},
        "volumeMounts": [{"name": "conf", "mountPath": "/conf"}, {"name": "conf", "mountPath": "/etc/app.conf", "subPath": "app.conf"}],
    }])
    wait_for("locked", lambda p: p.ready)
    assert.eq(debug("locked", ["cat", "/proc/1/root/etc/app.conf"], user = "target").stdout, "secret sauce\n")
    assert.contains(debug("locked", ["cat", "/proc/1/cmdline"]).stdout, cluster.bare_command[0])
    assert.eq(debug("locked", ["cat", "/mine/app.conf"], mounts = {"conf": "/mine"}).stdout, "secret sauce\n")
    assert.eq(debug("locked", "cat /conf/app.conf; test ! -e /etc/app.conf", mounts = "inherit").stdout, "secret sauce\n")
    fails("invalid", "subPath", debug, "locked", ["true"], mounts = [{"name": "conf", "mountPath": "/x", "subPath": "app.conf"}])

def test_debug_profiles_and_spec():
    assert.eq(debug("bare", ["id", "-u"], profile = "restricted", user = 1234).stdout, "1234\n")
    assert.eq(debug("bare", ["pwd"], spec = {"workingDir": "/etc"}).stdout, "/etc\n")
    debug("bare", ["ip", "link", "set", "lo", "mtu", "9000"], profile = "netadmin")
    fails("exit", "not permitted", debug, "bare", ["ip", "link", "set", "lo", "mtu", "9000"])
    fails("invalid", "ports", debug, "bare", ["true"], spec = {"ports": [{"containerPort": 80}]})

def test_debug_containers_that_cannot_start():
    make_pod("picky")
    wait_for("picky", lambda p: p.ready)
    fails("failed", "runAsNonRoot", debug, "picky", ["true"], profile = "restricted")
    fails("failed", "pull", debug, "picky", ["true"], image = "localhost/absent:1")
    fails("failed", "UPPER", debug, "picky", ["true"], image = "UPPER::case")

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
