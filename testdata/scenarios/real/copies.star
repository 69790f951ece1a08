"""Copies where owners, modes and links count."""

load("../lib.star", "container", "fails", "make_pod")

def facts(target, *paths):
    return pod.exec(target, ["stat", "-c", "%a %u:%g"] + list(paths)).lines

def test_an_upload_widens_no_file_and_keeps_its_owner():
    here = cluster.folder + "/conf"
    for name in ("single", "inside", "new"):
        fs.write(here + "/" + name, "new", mode = 0o664)
    pod.exec("bb", "mkdir /tmp/conf; cd /tmp/conf; touch single inside; chmod 640 *; chown 1000:2000 *")
    pod.upload("bb", here + "/single", "/tmp/conf/single")
    assert.eq(facts("bb", "/tmp/conf/single"), ["640 1000:2000"])
    pod.upload("bb", here, "/tmp/conf")
    assert.eq(facts("bb", "/tmp/conf/inside", "/tmp/conf/new"), ["640 1000:2000", "664 0:0"])

def test_a_file_replaces_no_link_inside_a_folder():
    here = cluster.folder + "/linked"
    pod.exec("bb", "mkdir /tmp/links /tmp/plain; ln -s target /tmp/links/key; touch /tmp/plain/key /tmp/plain/other")
    pod.download("bb", "/tmp/links", here)
    err = fails("invalid", "a link on only one side", pod.download, "bb", "/tmp/plain", here)
    assert.contains(err.hint, 'exclude=["./key"]')
    assert.false(fs.exists(here + "/other"))
    pod.download("bb", "/tmp/plain", here + "-plain")
    err = fails("invalid", "a link on only one side", pod.upload, "bb", here + "-plain", "/tmp/links")
    assert.contains(err.hint, 'exclude=["./key"]')
    assert.eq(pod.exec("bb", "ls -A /tmp/links; readlink /tmp/links/key").lines, ["key", "target"])

def test_a_user_who_is_not_root():
    mounts = [{"name": "data", "mountPath": "/data"}]
    script = "cd /data; mkdir -m 700 lost+found; echo passed >report; mkdir -p own/closed; chmod 700 own/closed; seq 3000 | sed s,^,own/file-, | xargs touch"
    make_pod(
        "user",
        initContainers = [container("format", command = ["sh", "-c", script], volumeMounts = mounts)],
        containers = [container("main", securityContext = {"runAsUser": 1000}, volumeMounts = mounts)],
        volumes = [{"name": "data", "emptyDir": {}}],
    )
    pod.wait("user")
    here = cluster.folder + "/data"
    for exclude in (None, "other"):
        fails("forbidden", 'exclude=["./own/closed"]', pod.download, "user", "/data", here, exclude = exclude)
    assert.false(fs.exists(here))
    pod.download("user", "/data", here, exclude = ["./own/closed"])
    assert.eq((fs.glob(here + "/*"), len(fs.glob(here + "/own/*"))), ([here + "/own", here + "/report"], 3000))
    fails("forbidden", "its owner, 0:0, cannot be kept", pod.write, "user", "/data/report", "new")
    assert.eq(pod.read("user", "/data/report"), "passed\n")

def test_a_file_of_another_owner_that_may_be_written():
    mounts = [{"name": "data", "mountPath": "/data"}]
    script = "cd /data; for f in single inside written; do echo older >$f; done; chmod 666 *"
    make_pod(
        "guest",
        initContainers = [container("fill", command = ["sh", "-c", script], volumeMounts = mounts)],
        containers = [container("main", securityContext = {"runAsUser": 1000}, volumeMounts = mounts)],
        volumes = [{"name": "data", "emptyDir": {}}],
    )
    pod.wait("guest")
    here = cluster.folder + "/shared"
    fs.write(here + "/inside", "new\n", mode = 0o600)
    fails("forbidden", "with the mode 0600 in place of 0666", pod.upload, "guest", here, "/data")
    fails("forbidden", "with the mode 0600 in place of 0666", pod.upload, "guest", here + "/inside", "/data/single")
    fails("forbidden", "with the mode 0644 in place of 0666", pod.write, "guest", "/data/written", "new", mode = 0o644)
    assert.eq(pod.exec("guest", "cat /data/*").lines, ["older"] * 3)

    fs.write(here + "/inside", "new\n", mode = 0o644)
    pod.upload("guest", here, "/data")
    pod.upload("guest", here + "/inside", "/data/single")
    pod.write("guest", "/data/written", "new\n")
    assert.eq(pod.exec("guest", "cat /data/*; ls -A /data").lines, ["new"] * 3 + ["inside", "single", "written"])
    assert.eq(facts("guest", "/data/inside", "/data/single", "/data/written"), ["666 0:0"] * 3)

    for source, to in [(here + "/inside", "/etc/x"), (here, "/etc/x"), (here, "/etc")]:
        err = fails("forbidden", "may write", pod.upload, "guest", source, to)
        assert.false("kstar-" in err.message, err.message)

def test_a_folder_that_cannot_be_uploaded_whole_replaces_nothing():
    here = cluster.folder + "/app"
    for name in ("a", "closed/z", "sub/z"):
        fs.write(here + "/" + name, "new")
    k8s.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "mounted"}, "data": {"key": "old"}})
    mounts = [{"name": "data", "mountPath": "/data"}, {"name": "map", "mountPath": "/data/app/sub/z", "subPath": "key"}]
    make_pod(
        "mounting",
        initContainers = [container("own", command = ["sh", "-c", "mkdir -p /data/app/sub; chown -R 1000 /data"], volumeMounts = mounts[:1])],
        containers = [container("main", securityContext = {"runAsUser": 1000}, volumeMounts = mounts)],
        volumes = [{"name": "data", "emptyDir": {}}, {"name": "map", "configMap": {"name": "mounted"}}],
    )
    pod.wait("mounting")
    pod.exec("mounting", "cd /data/app; mkdir closed; echo old | tee a >closed/z; chmod 555 closed")
    fails("forbidden", "closed", pod.upload, "mounting", here, "/data/app", exclude = "sub")
    fails("invalid", 'exclude=["./sub/z"]', pod.upload, "mounting", here, "/data/app", exclude = "closed")
    assert.eq(pod.read("mounting", "/data/app/a"), "old\n")
    pod.upload("mounting", here, "/data/app", exclude = ["closed", "./sub/z"])
    assert.eq(pod.read("mounting", "/data/app/a"), "new")

def test_a_folder_with_volumes_below_it():
    make_pod(
        "volumes",
        containers = [container("main", volumeMounts = [
            {"name": "small", "mountPath": "/app/small"},
            {"name": "fixed", "mountPath": "/app/fixed", "readOnly": True},
        ])],
        volumes = [{"name": "small", "emptyDir": {"medium": "Memory", "sizeLimit": "1Mi"}}, {"name": "fixed", "emptyDir": {}}],
    )
    pod.wait("volumes")
    pod.exec("volumes", "echo old | tee /app/a >/app/small/db")
    contents = lambda: pod.exec("volumes", "cd /app; find . -type f -o -name '.kstar*' | sort; cat a small/db").lines
    here = cluster.folder + "/app"
    for name, text in {"a": "new\n", "fixed/z": "new\n", "small/db": "x" * 2000000}.items():
        fs.write(here + "/" + name, text)
    fails("forbidden", "/app/fixed: Read-only", pod.upload, "volumes", here, "/app", exclude = "small")
    err = fails("failed", "No space", pod.upload, "volumes", here, "/app", exclude = "fixed")
    assert.lacks(err.message, "kstar-")
    assert.eq(contents(), ["./a", "./small/db", "old", "old"])

    fs.write(here + "/small/db", "new\n")
    pod.upload("volumes", here, "/app", exclude = "fixed")
    assert.eq(contents(), ["./a", "./small/db", "new", "new"])

def test_an_upload_through_a_debug_container_unmounts_no_file():
    k8s.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"key": "old"}})
    make_pod(
        "configured",
        containers = [container("main", volumeMounts = [{"name": "map", "mountPath": "/app/z 1", "subPath": "key"}])],
        volumes = [{"name": "map", "configMap": {"name": "settings"}}],
    )
    pod.wait("configured")
    here = cluster.folder + "/app"
    fs.write(here + "/z 1", "new")
    for target, root in [("configured", ""), (pod.debug_session("configured"), "/proc/1/root")]:
        fails("invalid", "mounted by itself", pod.upload, target, here, root + "/app")
        fails("invalid", "mounted by itself", pod.write, target, root + "/app/z 1", "new")
    assert.eq(pod.read("configured", "/app/z 1"), "old")
