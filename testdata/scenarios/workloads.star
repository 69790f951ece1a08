"""What needs the controllers."""

load("@std/job.star", "run")
load("@std/rollout.star", "restart", "wait")
load("@std/triage.star", "explain")
load("lib.star", "container", "fails")

def test_every_attempt_of_a_job_is_followed():
    job = k8s.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "tries"}, "spec": {"backoffLimit": 1, "template": {"spec": {
        "restartPolicy": "Never",
        "containers": [container("main", command = ["sh", "-c", "echo trying; exit 3"])],
    }}}})
    lines = list(pod.follow(job, timeout = "3m"))
    assert.eq(([line.text for line in lines], len(set([line.pod for line in lines]))), (["trying", "trying"], 2))
    fails("failed", "has finished", k8s.wait, job, "Complete")
    k8s.delete(job)
    pod.wait(selector = job, until = "deleted")

def test_a_job_that_restarts_its_container_fails_with_its_code_or_none():
    spec = {"restartPolicy": "OnFailure", "containers": [container("main", command = ["sh", "-c", "exit 3"])]}
    _, err = catch(run, {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "again"}, "spec": {"backoffLimit": 1, "template": {"spec": spec}}}, timeout = "3m")
    assert.true(err.kind == "failed" or err.kind == "exit" and err.message.endswith("code 3"), err.message)

def test_each_kind_of_workload_restarts():
    def roll(kind):
        labels = {"app": kind.lower()}
        template = {"metadata": {"labels": labels}, "spec": {"terminationGracePeriodSeconds": 1, "containers": [container("main")]}}
        workload = wait(k8s.create({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": kind.lower()}, "spec": {"selector": {"matchLabels": labels}, "template": template}}))
        before = [p.uid for p in pod.list(workload)]
        wait(restart(workload))
        return [p.uid in before for p in pod.list(workload) if p.ready]

    assert.eq(parallel(roll, ["Deployment", "StatefulSet", "DaemonSet"]), [[False]] * 3)

def test_a_stuck_rollout_says_why():
    template = {"metadata": {"labels": {"app": "stuck"}}, "spec": {"containers": [container("main", envFrom = [{"configMapRef": {"name": "absent"}}])]}}
    k8s.create({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "stuck"}, "spec": {"selector": {"matchLabels": {"app": "stuck"}}, "template": template}})
    pod.wait(selector = "app=stuck", until = lambda p: p.status == "CreateContainerConfigError")
    fails("timeout", '"absent" not found', wait, "deploy/stuck", "2s")
    assert.contains(explain("deploy/stuck"), '"absent" not found')
