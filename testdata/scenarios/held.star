"""A timeout for something that is being deleted says what holds it."""

load("@std/job.star", "run")
load("lib.star", "fails", "job", "make_pod")

HOLD = "example.org/hold"

def release(kind, name):
    cluster.patch(kind, name, {"metadata": {"finalizers": None}})

def test_a_pod_that_has_stopped():
    make_pod("held", {"app": "held"}, metadata = {"finalizers": [HOLD]}, terminationGracePeriodSeconds = 1)
    defer(release, "v1/Pod", "held")
    pod.wait("held", timeout = "3m")
    fails("timeout", HOLD, pod.evict, "held", timeout = "6s")
    k8s.wait("pod/held", until = lambda latest: latest.status.phase != "Running", timeout = "3m")
    assert.lacks(fails("timeout", HOLD, k8s.delete, "pod/held", timeout = "6s").message, "exited")
    fails("timeout", HOLD, pod.wait, selector = "app=held", until = "deleted", timeout = "6s")
    fails("timeout", HOLD, pod.wait, selector = "app=held", timeout = "6s")
    fails("timeout", HOLD, k8s.wait, "pod/held", "Ready", timeout = "6s")

def test_a_job():
    manifest = job("held", "true", suspend = True)
    manifest["metadata"]["finalizers"] = [HOLD]
    defer(release, "batch/v1/Job", "held")

    def delete():
        k8s.wait("job/held", "create")
        fails("timeout", HOLD, k8s.delete, "job/held", timeout = "6s")

    parallel(lambda task: task(), [lambda: fails("timeout", HOLD, run, manifest, timeout = "20s", echo = False), delete])

def test_a_claim():
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = k8s.create({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec})
    make_pod("user", nodeName = "no-such-node", volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])
    fails("timeout", "used by these pods: user", k8s.delete, claim, timeout = "6s")
