"""What only a container runtime and a kubelet can show."""

load("../lib.star", "fails", "make_pod", "wait_for")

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

def test_debug_sees_its_targets_processes():
    assert.contains(debug("bare", ["cat", "/proc/1/cmdline"]).stdout, cluster.bare_command[0])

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
