"""What ends a Job or a pod early."""

load("lib.star", "fails", "job", "make_pod")

def test_a_job_fails_at_its_deadline():
    slow = k8s.create(job("slow", "exec sleep 86400", template = {"terminationGracePeriodSeconds": 0}, activeDeadlineSeconds = 2))
    fails("failed", "specified deadline", k8s.wait, slow, "Complete", timeout = "3m")
    pod.wait(selector = slow, until = "deleted")

def test_a_pod_fails_at_its_deadline():
    make_pod("slow", activeDeadlineSeconds = 2)
    assert.eq(pod.wait("slow", lambda p: p.phase == "Failed", timeout = "3m").object.status.reason, "DeadlineExceeded")

def test_a_failure_policy_ends_a_job_before_its_backoff_limit():
    policy = {"rules": [
        {"action": "Ignore", "onExitCodes": {"operator": "NotIn", "values": [41, 42]}},
        {"action": "FailJob", "onExitCodes": {"containerName": "main", "operator": "In", "values": [42]}},
    ]}
    doomed = k8s.create(job("doomed", "exit 42", podFailurePolicy = policy))
    fails("failed", "exit code 42 matching FailJob rule at index 1", k8s.wait, doomed, "Complete", timeout = "3m")
    assert.eq(k8s.get(doomed).status.failed, 1)
