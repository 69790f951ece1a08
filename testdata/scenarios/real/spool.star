"""What only a real file system and process table show of a spool."""

load("../lib.star", "container", "fails", "make_pod", "wait_for")

def confined(name, mounts, volumes):
    """Starts a pod that is not root, and can write nowhere but in its mounts."""
    mounts = mounts + [{"name": "sealed", "mountPath": "/dev/shm", "readOnly": True}]
    main = container("main", volumeMounts = mounts, securityContext = {"runAsUser": 65534, "readOnlyRootFilesystem": True})
    make_pod(name, containers = [main], volumes = volumes + [{"name": "sealed", "emptyDir": {}}])
    wait_for(name, lambda p: p.ready)

def test_with_no_writable_folder_nothing_runs():
    confined("sealed", [], [])
    assert.eq(fails("failed", "mount an emptyDir", pod.exec, "sealed", ["true"], resumable = True).result, None)

def test_a_spool_is_private_and_a_full_disk_is_said():
    confined("small", [{"name": "v", "mountPath": "/scratch"}], [{"name": "v", "emptyDir": {"medium": "Memory", "sizeLimit": "4Mi"}}])
    modes = pod.exec("small", "stat -c '%a %u' /scratch/.kstar-*; umask", resumable = True).lines
    assert.eq(sorted(modes), ["0022", "600 65534", "700 65534"])
    fails("failed", "was not run: the disk of its spool is full", pod.exec, "small", ["cat"], stdin = "x" * 9000000, resumable = True)
    assert.eq(pod.exec("small", "ls -A /scratch").lines, [])

    script = "head -c 9000000 /dev/zero; until [ -e /scratch/go ]; do sleep 0.1; done; exit 5"
    err = fails("lost", "filled up", pod.exec, "small", script, resumable = True, timeout = "2m")
    pod.exec("small", "echo the room is back >/scratch/go")
    p = pod.join("small", err.result.id)
    for _ in range(600):
        if p.poll() != None:
            break
        sleep(0.1)
    assert.eq(p.poll(), 5)
    fails("lost", "filled up", p.wait)

def test_nothing_is_left():
    make_pod("tidy")
    wait_for("tidy", lambda p: p.ready)
    for _ in range(10):
        pod.exec("tidy", ["cat"], stdin = "x", env = {"A": "b"}, resumable = True)
    fails("timeout", "timed out", pod.exec, "tidy", "sleep 987", resumable = True, timeout = "3s")
    pod.exec("tidy", 'until [ "$(ls -d /proc/[0-9]* | wc -l)" -le 4 ]; do sleep 0.1; done', verify = False, timeout = "1m")
    assert.eq((len(pod.exec("tidy", ["ps"]).lines), pod.exec("tidy", "ls -A /tmp").lines), (3, []))
