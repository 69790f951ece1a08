"""What the controllers and the API server do with fixtures, and with volumes, which the lab cannot make."""

load("@std/rollout.star", "set_image", "undo", "wait")

def workload(kind = "StatefulSet", size = "1Gi", container = {}, **spec):
    template = {"metadata": {"labels": {"app": "db"}}, "spec": {"containers": [dict(container, name = "main", image = "db:1")]}}
    if kind == "StatefulSet":
        spec["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim(size)["spec"]}]
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "db"}, "spec": dict(spec, selector = {"matchLabels": {"app": "db"}}, template = template)}

def claim(size):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data-db-0"}, "spec": spec}

def images():
    return [p.object.spec.containers[0].image for p in pod.list()]

def test_a_stateful_set_gets_larger_volumes_and_keeps_its_pods():
    sim.add(workload(replicas = 2))
    before = [p.uid for p in pod.list()]
    for each in k8s.list("pvc", "app=db"):
        k8s.patch(each, {"spec": {"resources": {"requests": {"storage": "2Gi"}}}})
        k8s.wait(each, until = lambda latest: latest.status.capacity["storage"] == "2Gi")
    k8s.delete("sts/db", cascade = "orphan")
    wait(k8s.apply(workload(size = "2Gi", replicas = 2)))
    assert.eq(([p.uid for p in pod.list()], len(k8s.list("pvc"))), (before, 2))
    wait(set_image("sts/db", "db:2"))
    wait(undo("sts/db"))
    assert.eq(images(), ["db:1"] * 2)

def test_a_pod_gets_a_new_claim_once_its_own_has_gone():
    sim.add(workload())
    old = k8s.get("pvc/data-db-0")
    k8s.delete(old, wait = False)
    k8s.delete("pod/db-0")
    wait("sts/db")
    new = k8s.get("pvc/data-db-0").metadata
    assert.eq((new.uid == old.metadata.uid, new.deletionTimestamp), (False, None))

def test_a_fixture_may_bring_its_claim_after_its_stateful_set():
    sim.add(workload())
    sim.add(claim("5Gi"))
    assert.eq(k8s.get("pvc/data-db-0").spec.resources.requests["storage"], "5Gi")

def test_what_a_fixture_lacks_is_not_held_against_a_runbook():
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": {"selector": {"app": "blue"}}}
    sim.add(service)
    k8s.patch("svc/web", {"spec": {"selector": {"app": "green"}}})
    assert.fails("invalid", k8s.create, dict(service, metadata = {"name": "other"}))

def test_a_pod_that_crashes_before_its_probe_passes_stays_after_a_rollback():
    sim.program("broken", "sleep 3; exit 1")
    sim.add(workload(replicas = 2, container = {"readinessProbe": {"httpGet": {"port": 80}}}))
    assert.fails("timeout", wait, set_image("sts/db", "broken"), "1m")
    undo("sts/db")
    sleep("1h")
    assert.eq(images(), ["db:1", "broken"])

def test_other_workloads_replace_a_broken_pod_after_a_rollback():
    sim.fail_pull("db:2")
    for manifest in (workload(podManagementPolicy = "Parallel"), workload("DaemonSet")):
        made = wait(k8s.create(manifest))
        assert.fails("timeout", wait, set_image(made, "db:2"), "1m")
        wait(undo(made))
        assert.eq(images(), ["db:1"])
        k8s.delete(made, cascade = "foreground")
        assert.eq(images(), [])
