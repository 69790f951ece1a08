"""What activeDeadlineSeconds ends."""

load("lib.star", "fails", "job", "make_pod")

def test_a_job_fails_at_its_deadline():
    slow = k8s.create(job("slow", "exec sleep 86400", template = {"terminationGracePeriodSeconds": 0}, activeDeadlineSeconds = 2))
    fails("failed", "specified deadline", k8s.wait, slow, "Complete", timeout = "3m")
    pod.wait(selector = slow, until = "deleted")

def test_a_pod_fails_at_its_deadline():
    make_pod("slow", activeDeadlineSeconds = 2)
    assert.eq(pod.wait("slow", lambda p: p.phase == "Failed", timeout = "3m").object.status.reason, "DeadlineExceeded")
