load("@std/rollout.star", "restart", "set_image", "undo", "wait")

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

def image(name):
    return {"spec": {"template": {"spec": {"containers": [{"name": "main", "image": name}]}}}}

def test_a_template_that_someone_else_replaces_is_a_conflict():
    target = workload("Deployment")
    sim.fail_pull("web:2")
    sim.patch(target, image("web:3"), namespace = "shop", after = "1m")
    changed = set_image(target, "web:2", namespace = "shop")
    before = k8s.get(changed)
    assert.contains(assert.fails("conflict", wait, changed).message, "web:3")

    # A write that says nothing of the template does not make it this run's.
    k8s.patch(changed, {"spec": {"replicas": 2}})
    assert.fails("conflict", wait, changed, fail_fast = True)
    assert.eq([wait(each, namespace = "shop").status.updatedReplicas for each in (target, before)], [2, 2])

def test_going_back_to_an_earlier_template_of_this_run_is_a_conflict():
    target = workload("Deployment")
    wait(set_image(target, "web:2", namespace = "shop"))
    changed = set_image(target, "web:3", namespace = "shop")
    sim.patch(target, image("web:2"), namespace = "shop")
    assert.fails("conflict", wait, changed)

def test_a_later_change_by_another_thread_is_no_conflict():
    sim.fail_pull("web:2")
    changed = set_image(workload("Deployment"), "web:2", namespace = "shop")

    def mend():
        sleep("1m")
        set_image(changed, "web:3")
        restart(changed)

    done, _ = parallel(lambda task: task(), [lambda: wait(changed), mend])
    assert.eq(done.spec.template.spec.containers[0].image, "web:3")

def test_a_partition_can_be_lowered_after_a_restart():
    restarted = restart(workload("StatefulSet", replicas = 2, updateStrategy = {"rollingUpdate": {"partition": 2}}), namespace = "shop")
    assert.contains(assert.fails("invalid", wait, restarted).message, "partition 2")
    k8s.patch(restarted, {"spec": {"updateStrategy": {"rollingUpdate": {"partition": 0}}}})
    assert.eq(wait(restarted).status.updatedReplicas, 2)

def test_a_partition_that_holds_a_rollback_back_is_invalid():
    changed = wait(set_image(workload("StatefulSet", replicas = 2, updateStrategy = {"rollingUpdate": {"partition": 1}}), "web:2", namespace = "shop"))
    k8s.patch(changed, {"spec": {"updateStrategy": {"rollingUpdate": {"partition": 2}}}})
    assert.contains(assert.fails("invalid", wait, undo(changed)).message, "its 1 old pods")

def undo_what_is_not_ready():
    changed = wait(set_image(workload("StatefulSet", replicas = 2, updateStrategy = {"rollingUpdate": {"partition": 1}}), "web:2", namespace = "shop"))
    sim.set_ready("web-1", False, namespace = "shop")
    return undo(changed)

def test_a_pod_that_breaks_after_the_rollback_is_named():
    undone = undo_what_is_not_ready()
    sim.crash("web-1", namespace = "shop", after = "1m")
    assert.contains(assert.fails("failed", wait, undone).message, "delete web-1")

def test_a_pod_that_is_not_ready_gets_time_after_a_rollback():
    undone = undo_what_is_not_ready()
    assert.contains(assert.fails("timeout", wait, undone).message, "or you delete it")
    assert.contains(assert.fails("failed", wait, undone).message, "delete web-1")

def test_one_that_becomes_ready_is_rolled_back():
    undone = undo_what_is_not_ready()
    sim.set_ready("web-1", True, namespace = "shop", after = "1m")
    assert.eq(wait(undone).status.updatedReplicas, 2)
