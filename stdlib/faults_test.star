"""Runs of each module that succeed, for kstar test --faults to explore."""

def run(action, argument):
    result = sim.run("testdata/runbook.star", action = action, argument = argument)
    assert.eq(result.exit_code, 0)
    return result

def web(kind = "Deployment"):
    sim.add([{"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}} for name in ("a", "b")])
    template = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "main", "image": "web"}]}}
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template}
    sim.add({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "web"}, "spec": spec if kind == "DaemonSet" else dict(spec, replicas = 2)})

def job(metadata):
    sim.program("task", "echo begun; sleep 20; echo done")
    template = {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "task"}]}}
    manifest = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": template}}
    assert.eq(run("job", yaml.encode(manifest)).stdout, "begun\ndone\n")
    assert.eq([j.status.succeeded for j in k8s.list("jobs")], [1])

def test_a_job_runs_once_and_all_of_its_log_is_shown():
    job({"name": "task"})

def test_so_does_one_whose_name_the_server_makes():
    job({"generateName": "task-"})

def rollout(kind):
    web(kind)
    old = [p.uid for p in pod.list()]
    run("rollout", kind.lower() + "/web")
    assert.eq([(p.ready, p.uid in old) for p in pod.list()], [(True, False)] * 2)
    assert.eq(k8s.get(kind, "web").metadata.generation, 2)

def test_a_deployment_is_restarted_once():
    rollout("Deployment")

def test_a_stateful_set_is_restarted_once():
    rollout("StatefulSet")

def test_a_daemon_set_is_restarted_once():
    rollout("DaemonSet")

def test_a_stateful_set_goes_back_once():
    web("StatefulSet")
    run("undo", "sts/web")
    assert.eq([(p.ready, p.containers[0].image) for p in pod.list()], [(True, "web")] * 2)

def test_a_cron_job_runs_once():
    sim.program("task", "echo done")
    template = {"spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "task"}]}}}}
    sim.add({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "task"}, "spec": {"schedule": "@daily", "jobTemplate": template}})
    assert.eq((run("job", "cronjob/task").stdout, len(k8s.list("jobs"))), ("done\n", 1))

def test_a_deletion_by_selector_names_all_that_it_has_deleted():
    for name in ("a", "b"):
        sim.pod(name, {"app": "old"})
    assert.eq((run("prune", "app=old").value, pod.list()), (["a", "b"], []))

def test_a_drain_keeps_the_budget_and_gives_the_node_back():
    web()
    sim.add({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"}, "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "web"}}}})
    sim.always(lambda: any([p.ready for p in pod.list()]))
    sim.after_failure(lambda: not k8s.get("node/a").spec.unschedulable)
    assert.eq(run("maintain", "a").value, ["web-0", "web-1"])
    assert.eq([p.node for p in pod.list()], ["b", "b"])

def crashing():
    web()
    sim.log("web-0", "out of connections")
    sim.set_ready("web-0", False)

def test_a_report_has_the_log_or_says_why_not():
    crashing()
    assert.matches(run("explain", "deploy/web").value, "out of connections|its log cannot be read")

def test_a_bundle_that_reports_no_gap_is_whole():
    crashing()
    folder = sim.folder()
    run("bundle", folder)
    assert.contains(fs.read(folder + "/default/pod-web-0/main.log"), "out of connections")
    assert.matches(fs.read(folder + "/default/pod-web-0/summary.txt"), "out of connections|its log cannot be read")
    assert.eq(len(fs.glob(folder + "/default/*/*.yaml")), 6)
