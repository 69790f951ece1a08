"""How a StatefulSet replaces its pods, and what becomes of its claims."""

load("@std/rollout.star", "undo", "wait")
load("lib.star", "container", "deployment", "fails")

def stateful_set(**spec):
    return dict(deployment("db", "db", serviceName = "db", **spec), kind = "StatefulSet")

def with_claims(**spec):
    """Its pods get no node, as a cluster need not have a provisioner of volumes."""
    claim = {"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}
    manifest = stateful_set(volumeClaimTemplates = [claim], podManagementPolicy = "Parallel", **spec)
    manifest["spec"]["template"]["spec"]["schedulerName"] = "nobody"
    return manifest

def observed(workload):
    return k8s.wait(workload, until = lambda latest: True)

def revision_of(name):
    return pod.status(name).labels["controller-revision-hash"]

def break_and_undo(db):
    """Rolls out a container that runs and never becomes ready, takes that back, and returns the broken pod."""
    probe = {"exec": {"command": ["false"]}, "periodSeconds": 1}
    k8s.patch(db, {"spec": {"template": {"spec": {"containers": [{"name": "main", "readinessProbe": probe}]}}}})
    broken = pod.wait("db-0", lambda p: p.object.spec.containers[0].readinessProbe and p.phase == "Running", timeout = "3m")
    observed(undo(db))
    return broken

def test_a_pod_that_is_not_ready_is_not_rolled_back():
    db = wait(k8s.create(stateful_set()))
    broken = break_and_undo(db)
    fails("timeout", "db-0", pod.wait, broken, lambda p: p.ready or p.terminating, timeout = "2s")
    status = k8s.get(db).status
    assert.eq((status.updatedReplicas, status.updateRevision, status.currentRevision), (0, db.status.updateRevision, db.status.updateRevision))
    assert.ne(revision_of("db-0"), status.updateRevision)
    k8s.delete(broken)
    wait(db)
    assert.eq(revision_of("db-0"), status.updateRevision)

def test_a_probe_is_tried_until_it_passes():
    manifest = stateful_set()
    manifest["spec"]["template"]["spec"]["containers"] = [container("main", readinessProbe = {"exec": {"command": ["cat", "/tmp/up"]}, "periodSeconds": 1})]
    db = k8s.create(manifest)
    k8s.wait(db, until = lambda latest: latest.status.replicas == 1)
    assert.eq(pod.wait("db-0", lambda p: p.phase == "Running", timeout = "3m").ready, False)
    pod.exec("db-0", ["touch", "/tmp/up"])
    wait(db)

def test_a_pod_is_available_only_after_min_ready_seconds():
    db = k8s.wait(k8s.create(stateful_set(minReadySeconds = 3600)), until = lambda latest: latest.status.readyReplicas == 1, timeout = "3m")
    assert.eq(db.status.availableReplicas, 0)

def test_a_pod_below_the_partition_comes_back_as_it_was():
    db = wait(k8s.create(stateful_set(updateStrategy = {"rollingUpdate": {"partition": 1}})))
    changed = observed(k8s.patch(db, {"spec": {"template": {"metadata": {"annotations": {"v": "2"}}}}}))
    k8s.delete("pod/db-0")
    back = pod.wait(selector = "app=db", until = "ready", timeout = "3m")[0]
    assert.eq((back.object.metadata.annotations.get("v"), revision_of("db-0")), (None, changed.status.currentRevision))
    assert.ne(changed.status.currentRevision, changed.status.updateRevision)

def test_one_that_is_made_anew_rolls_out_once_the_old_pods_have_gone():
    db = wait(k8s.create(stateful_set(grace = 3)))
    old = pod.status("db-0")
    k8s.delete(db)
    fails("failed", "being deleted", pod.wait, old, lambda p: False)
    wait(k8s.create(stateful_set()), "3m")
    assert.ne(pod.status("db-0").uid, old.uid)

def test_claims_are_made_and_outlive_their_set():
    db = k8s.wait(k8s.create(with_claims(replicas = 2)), until = lambda latest: latest.status.replicas == 2)
    k8s.delete(db)
    pod.wait(selector = "app=db", until = "deleted")
    claims = k8s.list("pvc", "app=db")
    assert.eq([(c.metadata.name, c.spec.resources.requests["storage"]) for c in claims], [("data-db-0", "1Gi"), ("data-db-1", "1Gi")])
    k8s.delete(claims[0], timeout = "1m")

def test_claims_go_as_the_retention_policy_says():
    manifest = with_claims(replicas = 2, persistentVolumeClaimRetentionPolicy = {"whenScaled": "Delete", "whenDeleted": "Delete"})
    db = k8s.wait(k8s.create(manifest), until = lambda latest: latest.status.replicas == 2)
    k8s.scale(db, 1)
    k8s.wait("pvc/data-db-1", until = "deleted", timeout = "1m")
    assert.eq(k8s.get("pvc/data-db-0").metadata.deletionTimestamp, None)
    k8s.delete(db)
    k8s.wait("pvc/data-db-0", until = "deleted", timeout = "1m")

def test_a_claim_stays_while_a_pod_on_a_node_uses_it():
    template = with_claims()["spec"]["volumeClaimTemplates"][0]
    claim = k8s.create(dict(template, apiVersion = "v1", kind = "PersistentVolumeClaim"))
    spec = {"nodeName": "no-such-node", "terminationGracePeriodSeconds": 0, "containers": [container("main")], "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
    user = k8s.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "user"}, "spec": spec})
    fails("timeout", "data", k8s.delete, claim, timeout = "2s")
    k8s.delete(user)
    k8s.wait(claim, until = "deleted", timeout = "1m")
