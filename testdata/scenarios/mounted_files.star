"""Files of volumes, and of pods with no shell."""

load("lib.star", "container", "fails", "make_pod")

def test_a_config_map_volume_and_one_key():
    k8s.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"a.conf": "1", "b.conf": "2"}})
    make_pod(
        "mounts",
        containers = [container("main", volumeMounts = [{"name": "settings", "mountPath": "/settings"}])],
        volumes = [{"name": "settings", "configMap": {"name": "settings"}}],
    )
    pod.wait("mounts")
    for _ in range(2):
        pod.download("mounts", "/settings", cluster.folder + "/all")
        assert.eq([fs.read(cluster.folder + "/all/" + key) for key in ("a.conf", "b.conf")], ["1", "2"])
    pod.download("mounts", "/settings/b.conf", cluster.folder + "/key")
    assert.eq(fs.read(cluster.folder + "/key"), "2")
    fails("forbidden", "Read-only", pod.write, "mounts", "/settings/c.conf", "3")

def test_a_pod_with_no_shell_needs_a_session():
    fails("failed", "pod.debug_session", pod.read, "bare", "/etc/hostname")
    fails("failed", "pod.debug_session", pod.write, "bare", "/note", "x")
    session = pod.debug_session("bare")
    assert.eq(pod.read(session, "/proc/1/root/etc/hostname"), "bare\n")
    fs.write(cluster.folder + "/notes/a", "x")
    pod.upload(session, cluster.folder + "/notes", "/proc/1/root/dev/shm/notes")
    pod.download(session, "/proc/1/root/dev/shm/notes", cluster.folder + "/back")
    assert.eq(fs.read(cluster.folder + "/back/a"), "x")
