"""A Status means one pod, and never a later one that has taken its name."""

load("lib.star", "container", "fails", "make_pod")

def twin():
    make_pod("twin", containers = [container("main", command = ["sh", "-c", "echo started; exec sleep 86400"])])
    return pod.wait("twin")

def test_no_call_reaches_a_successor():
    old = twin()
    by_name, by_status = pod.session("twin"), pod.session(old)
    k8s.delete(old)
    twin()
    pod.write("twin", "/tmp/f", "new")
    touch = ["touch", "/tmp/reached"]
    for target in (old, by_status):
        for call in [
            lambda: pod.exec(target, touch),
            lambda: pod.exec(target, "touch /tmp/reached"),
            lambda: pod.exec(target, touch, stdin = "x"),
            lambda: pod.exec(target, touch, verify = False),
            lambda: pod.exec(target, touch, resumable = True),
            lambda: pod.exec(target, touch, echo = "prefix"),
            lambda: pod.stream(target, touch),
            lambda: pod.start(target, touch, id = "a"),
            lambda: pod.join(target, "a"),
            lambda: pod.session(target),
            lambda: pod.read(target, "/tmp/f"),
            lambda: pod.download(target, "/tmp/f", cluster.folder + "/f"),
            lambda: pod.forward(target, 80),
            lambda: pod.logs(target),
            lambda: list(pod.follow(target, timeout = "1m")),
            lambda: pod.debug(target, touch, image = cluster.image),
        ]:
            assert.contains(fails("not_found", "another has taken its name", call).hint, "p.name")
    for target in (old.name, by_name):
        assert.eq(pod.exec(target, "test ! -e /tmp/reached && cat /tmp/f").stdout, "new")
        assert.eq(pod.exec(target, ["cat", "/tmp/f"], resumable = True).stdout, "new")
