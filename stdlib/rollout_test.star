load("@std/rollout.star", "restart", "wait")

def workload(kind, status = {}, **spec):
    template = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "main", "image": "web"}]}}
    spec.update(selector = {"matchLabels": {"app": "web"}}, template = template)
    sim.add({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "web"}, "spec": spec, "status": status}, namespace = "shop")
    return kind + "/web"

def serving():
    return set([p.uid for p in pod.list(namespace = "shop") if p.ready])

def replaced(target):
    before = serving()
    wait(restart(target, namespace = "shop"))
    assert.eq(len(serving()), len(before))
    return len(serving() - before)

def test_a_deployment_is_replaced_each_time():
    target = workload("Deployment", replicas = 3)
    assert.eq([replaced(target), replaced(target)], [3, 3])

def test_a_stateful_set_is_replaced_down_to_its_partition():
    assert.eq(replaced(workload("StatefulSet", replicas = 3, updateStrategy = {"rollingUpdate": {"partition": 1}})), 2)

def test_a_daemon_set_is_replaced():
    sim.add([{"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}} for name in ("a", "b")])
    assert.eq(replaced(workload("DaemonSet")), 2)

def test_a_stuck_rollout_names_its_pods():
    target = workload("Deployment", replicas = 2)
    before = serving()
    sim.program("web", exit_code = 3)
    err = assert.fails("timeout", wait, restart(target, namespace = "shop"))
    assert.contains(err.message, "1 of 2 pods are up to date\n  web-2: " + pod.status("web-2", namespace = "shop").problem)
    assert.eq(serving(), before)

def overdue():
    sim.pod("web-abc", {"app": "web"}, ready = False, namespace = "shop")
    return workload("Deployment", {"observedGeneration": 1, "conditions": [{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}]})

def test_a_passed_progress_deadline_is_a_failure():
    err = assert.fails("failed", wait, overdue(), namespace = "shop")
    assert.contains(err.message, "progress deadline\n  web-abc: ")

def test_the_verdict_from_before_a_rollback_is_not_taken():
    target = overdue()
    sim.patch(target, {"status": {"conditions": None, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1}}, namespace = "shop", after = "4s")
    assert.eq(wait(target, namespace = "shop").status.availableReplicas, 1)

def test_what_would_not_roll_out_is_refused():
    for target in (workload("Deployment", paused = True), workload("StatefulSet", updateStrategy = {"type": "OnDelete"}), workload("ReplicaSet")):
        assert.fails("invalid", restart, target, namespace = "shop")
