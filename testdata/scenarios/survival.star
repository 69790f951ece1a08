"""Spooled commands whose container ends or is restricted, and debug sessions."""

load("lib.star", "container", "fails", "make_pod", "wait_for")

def ready_pod(name, **spec):
    make_pod(name, **spec)
    wait_for(name, lambda p: p.ready)

def struck(name, strike):
    """Returns the error of a resumable command under which strike is called."""

    def command():
        return fails("lost", "will not be run again", pod.exec, name, "echo begun; echo ran >>/tmp/ran; sleep 600", resumable = True, timeout = "3m")

    def saboteur():
        pod.exec(name, "until [ -e /tmp/ran ]; do sleep 0.1; done")
        strike()

    return parallel(lambda f: f(), [command, saboteur])[0]

def test_a_container_that_restarts():
    main = container("main", command = ["sh", "-c", "trap 'exit 1' TERM; sleep 86400 & wait"])
    ready_pod("wiped", containers = [main])
    ready_pod("kept", containers = [dict(main, volumeMounts = [{"name": "tmp", "mountPath": "/tmp"}])], volumes = [{"name": "tmp", "emptyDir": {}}])
    for name, left in [("wiped", []), ("kept", ["ran"])]:
        assert.contains(struck(name, lambda: catch(pod.exec, name, "kill 1")).message, "container")
        wait_for(name, lambda p: p.ready and p.restarts == 1)
        assert.eq(pod.exec(name, "cat /tmp/ran", check = False).lines, left)

def test_a_pod_that_is_replaced():
    def replace():
        cluster.delete("v1/Pod", "twin")
        for _ in pod.watch(name = "twin", timeout = "5s"):
            pass
        ready_pod("twin")

    ready_pod("twin")
    struck("twin", replace)
    pod.exec("twin", "test ! -e /tmp/ran")

def test_as_non_root_on_a_read_only_root():
    ready_pod("locked", containers = [container("main", securityContext = {"runAsUser": 65534, "readOnlyRootFilesystem": True})])
    assert.eq(pod.exec("locked", "id -u; cat", stdin = "in", resumable = True).stdout, "65534\nin")

def test_without_a_shell_nothing_runs():
    assert.eq(fails("failed", "pod.debug_session", pod.exec, "bare", cluster.bare_command, resumable = True).result, None)
    fails("not_found", "has no run", pod.join, "bare", "a")

def session(**options):
    return pod.debug_session("bare", image = cluster.image, timeout = "3m", **options)

def ended(s):
    return wait_for(s.pod, lambda p: any([c.name == s.container and c.state == "terminated" for c in p.containers]))

def test_one_debug_container_serves_many_commands():
    s = session(env = {"A": "b"})
    every = bytes(range(256))
    r = pod.exec(s, "cat; echo $A >&2; exit 3", stdin = every, check = False)
    assert.eq((r.stdout_bytes, r.stderr, r.exit_code, r.container), (every, "b\n", 3, s.container))
    assert.eq(parallel(lambda i: pod.exec(s, ["echo", i], resumable = i % 2 == 0).stdout, range(6)), ["%d\n" % i for i in range(6)])
    assert.eq(pod.start(s, "test -d /proc/1/root", id = "look").wait().exit_code, 0)
    assert.eq([c.name for c in pod.status(s).containers if c.kind == "ephemeral"], [s.container])
    fails("invalid", "contradicts", pod.exec, s, ["true"], container = "main")

    other = session()
    s.close()
    s.close()
    fails("failed", "has been closed", pod.exec, s, ["true"])
    assert.true(ended(s).ready)
    pod.exec(other, ["true"])

def test_a_session_ends_with_its_ttl():
    s = session(ttl = "10s")
    ended(s)
    fails("failed", "has ended", pod.exec, s, ["true"])
