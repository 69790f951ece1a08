"""What needs the Job controller."""

load("../lib.star", "container", "fails")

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
