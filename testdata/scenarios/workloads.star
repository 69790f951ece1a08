"""What needs the controllers."""

load("@std/job.star", "run")
load("@std/rollout.star", "restart", "wait")
load("@std/triage.star", "explain")
load("lib.star", "container", "deployment", "fails", "job")

def test_every_attempt_of_a_job_is_followed():
    tries = k8s.create(job("tries", "echo trying; exit 3", backoffLimit = 1))
    lines = list(pod.follow(tries, timeout = "3m"))
    assert.eq(([line.text for line in lines], len(set([line.pod for line in lines]))), (["trying", "trying"], 2))
    fails("failed", "has finished", k8s.wait, tries, "Complete")
    k8s.delete(tries)
    pod.wait(selector = tries, until = "deleted")

def test_a_job_that_restarts_its_container_fails_with_its_code():
    fails("exit", "exited with code 3", run, job("again", "exit 3", restart = "OnFailure", backoffLimit = 1), timeout = "3m")

def test_only_the_same_work_is_joined():
    first = run(job("migrate", "true", env = {"DB": "staging"}), timeout = "3m")
    assert.eq(run(job("migrate", "true", env = {"DB": "staging"}, backoffLimit = 2)).metadata.uid, first.metadata.uid)
    fails("conflict", "env.0.value", run, job("migrate", "true", env = {"DB": "prod"}))
    fails("conflict", "env.0.name", run, job("migrate", "true"))
    fails("conflict", "initContainers", run, job("migrate", "true", env = {"DB": "staging"}, template = {"initContainers": [container("first")]}))
    fails("conflict", "completions", run, job("migrate", "true", env = {"DB": "staging"}, completions = 2))

def test_a_rollout_is_over_when_the_old_pods_have_stopped():
    slow = wait(k8s.apply(deployment("slow", "slow", "trap '' TERM; sleep 86400", grace = 4)))

    def running():
        return [p.uid for p in pod.list(slow) if p.containers[0].state == "running"]

    before = running()
    wait(restart(slow))
    assert.eq([uid in before for uid in running()], [False])
    k8s.scale(slow, 0)
    wait(slow)
    assert.eq(running(), [])

def test_old_pods_that_nothing_replaces_fail_a_wait():
    change = {"spec": {"template": {"metadata": {"annotations": {"v": "2"}}}}}
    paused = wait(k8s.apply(deployment("paused", "paused")))
    wait(k8s.patch(paused, {"spec": {"paused": True}}))
    fails("invalid", "is paused", wait, k8s.patch(paused, change))

    by_hand = wait(k8s.apply(dict(deployment("by-hand", "by-hand", updateStrategy = {"type": "OnDelete"}), kind = "StatefulSet")))
    fails("invalid", "OnDelete", wait, k8s.patch(by_hand, change))
    pod.evict("by-hand-0")
    assert.eq(wait(by_hand).status.updatedReplicas, 1)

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
