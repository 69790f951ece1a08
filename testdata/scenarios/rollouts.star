"""Changing a workload's template, and taking that back."""

load("@std/job.star", "run")
load("@std/rollout.star", "restart", "set_image", "undo", "wait")
load("lib.star", "container", "deployment", "fails", "job")

def template_of(workload):
    return k8s.to_dict(workload.spec.template)

def test_each_kind_of_workload_goes_back_and_forth():
    def roll(kind):
        manifest = dict(deployment(kind.lower(), kind.lower()), kind = kind)
        manifest["spec"]["template"]["spec"]["nodeSelector"] = {"no": "node"}
        first = k8s.wait(k8s.create(manifest), until = lambda latest: True)
        fails("not_found", "has no earlier revision", undo, first)
        second = k8s.patch(first, {"spec": {"template": {"metadata": {"labels": {"added": "later"}}}}})
        k8s.wait(second, until = lambda latest: True)
        third = set_image(second, "other:3")
        assert.eq(template_of(undo(third)), template_of(second))
        assert.eq(template_of(undo(third)), template_of(third))
        assert.eq(template_of(undo(third, 1)), template_of(first))
        fails("not_found", "has no revision 99", undo, first, 99)

    parallel(roll, ["Deployment", "StatefulSet", "DaemonSet"])

def test_an_image_is_set_as_by_kubectl():
    manifest = deployment("web", "web", replicas = 0)
    manifest["spec"]["template"]["spec"].update(initContainers = [container("first")], containers = [container("main"), container("side")])
    web = k8s.create(manifest)

    def images(*args, **kwargs):
        spec = set_image(web, *args, **kwargs).spec.template.spec
        return ["%s=%s" % (c.name, c.image) for c in spec.initContainers + spec.containers]

    assert.eq(images("*=a"), ["first=a", "main=a", "side=a"])
    assert.eq(images("b", container = "side"), ["first=a", "main=a", "side=b"])
    assert.eq(images({"side": "c", "first": "d"}), ["first=d", "main=a", "side=c"])
    fails("invalid", "say which", images, "e")
    fails("not_found", "has no container mian", images, "mian=e")
    fails("invalid", "is not an image", images, "main=web:")

def test_a_rollout_fails_fast_only_on_a_new_pod():
    crashing = deployment("web", "web", "exit 3")
    crashing["spec"]["minReadySeconds"] = 60  # or the instant for which it runs may count as a finished rollout
    web = k8s.apply(crashing)
    fails("failed", "its new pod", wait, web, "3m", fail_fast = True)
    assert.eq(wait(k8s.apply(deployment("web", "web")), "3m", fail_fast = True).status.readyReplicas, 1)

def test_a_cron_job_is_run_now():
    template = {"metadata": {"labels": {"a": "b"}}, "spec": job("unused", "true")["spec"]}
    cron = k8s.create({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"}, "spec": {"schedule": "0 0 1 1 *", "suspend": True, "jobTemplate": template}})
    made = run("cronjob/nightly", timeout = "3m").metadata
    assert.eq((made.name[:-5], made.labels["a"], made.ownerReferences[0].uid), ("nightly-manual-", "b", cron.metadata.uid))
    assert.eq(run(cron, name = "once").metadata.uid, run("cj/nightly", name = "once").metadata.uid)
    fails("not_found", "absent", run, "cronjob/absent")

def test_a_change_that_someone_else_takes_back_is_a_conflict():
    first = k8s.create(deployment("web", "web", replicas = 0))
    changed = set_image(first, "other:2")
    restart(changed)
    assert.eq(wait(changed).metadata.generation, 3)
    cluster.patch("apps/v1/Deployment", "web", {"spec": {"template": template_of(first)}})
    fails("conflict", "someone else", wait, changed)
    k8s.apply({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "annotations": {"a": "b"}}}, manager = "notes")
    fails("conflict", "someone else", wait, changed)
    assert.eq(template_of(wait("deploy/web")), template_of(k8s.get(first)))
    k8s.apply(deployment("web", "web", "exec sleep 1", replicas = 0), force = True)
    wait(changed)

def test_a_pod_that_is_ready_between_its_crashes_has_not_rolled_out():
    k8s.create(deployment("web", "web", "sleep 3; exit 1"))
    wait_until(lambda: any([p.ready and p.restarts for p in pod.list("app=web")]), every = "200ms", timeout = "3m")
    fails("timeout", "exited with code 1", wait, "deploy/web", "4s")

def test_a_partition_that_lets_no_pod_be_replaced_is_invalid():
    db = wait(k8s.create(dict(deployment("db", "db", updateStrategy = {"rollingUpdate": {"partition": 1}}), kind = "StatefulSet")))
    fails("invalid", "has the partition 1", wait, restart(db))

def test_a_stateful_set_that_is_stuck_names_the_pod_to_delete():
    db = wait(k8s.create(dict(deployment("db", "db"), kind = "StatefulSet")))
    k8s.patch(db, {"spec": {"template": {"spec": {"containers": [{"name": "main", "envFrom": [{"configMapRef": {"name": "absent"}}]}]}}}})
    pod.wait("db-0", lambda p: p.status == "CreateContainerConfigError", timeout = "3m")
    undone = undo(db)
    fails("failed", "delete db-0", wait, undone, "3m")
    k8s.delete("pod/db-0")
    assert.eq(wait(undone, "3m").status.readyReplicas, 1)

def test_a_job_that_a_queue_has_placed_is_joined():
    def manifest(**template):
        return job("queued", "true", suspend = True, template = dict({"tolerations": [{"key": "own", "operator": "Exists"}]}, **template))

    k8s.create(manifest())
    fails("conflict", "tolerations", run, manifest(tolerations = []))
    placement = {"nodeSelector": {"flavor": "spot"}, "tolerations": [{"key": key, "operator": "Exists"} for key in ("spot", "own")]}
    cluster.patch("batch/v1/Job", "queued", {"spec": {"template": {"metadata": {"labels": {"kueue.x-k8s.io/podset": "main"}}, "spec": placement}}})
    fails("timeout", "goes on", run, manifest(), timeout = "1s", echo = False)
    fails("conflict", "nodeSelector.flavor", run, manifest(nodeSelector = {"flavor": "reserved"}))

def test_the_image_of_a_cron_job_is_set():
    template = {"spec": job("nightly", "true")["spec"]}
    k8s.create({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"}, "spec": {"schedule": "0 0 1 1 *", "suspend": True, "jobTemplate": template}})
    changed = set_image("cronjob/nightly", "other:2")
    assert.eq([(c.image, c.command) for c in changed.spec.jobTemplate.spec.template.spec.containers], [("other:2", ["sh", "-c", "true"])])
    fails("not_found", "has no container side", set_image, changed, "side=other:3")
    fails("invalid", "is no Deployment", wait, changed)
