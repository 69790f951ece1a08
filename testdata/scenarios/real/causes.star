"""Problems whose cause the kubelet and the controllers tell only in events."""

load("@std/rollout.star", "wait")
load("@std/triage.star", "explain")
load("../lib.star", "container", "deployment", "fails", "make_pod")

def comes_to_say(part, read):
    """A busy kubelet writes its events minutes late, so those of a run can be seen only during a longer back-off."""
    wait_until(lambda: part in (read() or ""), every = "300ms", timeout = "10m")

def test_a_failing_readiness_probe():
    make_pod("unready", containers = [container("main", readinessProbe = {"exec": {"command": ["sh", "-c", "echo no database; exit 1"]}, "periodSeconds": 1, "timeoutSeconds": 30})])
    comes_to_say("Readiness probe failed: no database", lambda: pod.status("unready").problem)
    assert.contains(explain("unready").splitlines()[0], "no database")

def test_a_liveness_probe_that_kills():
    probe = {"exec": {"command": ["sh", "-c", "echo deadlock; exit 1"]}, "periodSeconds": 1, "timeoutSeconds": 30, "failureThreshold": 1, "terminationGracePeriodSeconds": 1}
    make_pod("killed", dnsPolicy = "Default", containers = [container("main", livenessProbe = probe)])
    comes_to_say("Liveness probe failed: deadlock", lambda: pod.list()[0].problem)

def test_a_volume_that_does_not_mount():
    make_pod("unmounted", volumes = [{"name": "v", "secret": {"secretName": "absent"}}], containers = [container("main", volumeMounts = [{"name": "v", "mountPath": "/v"}])])
    comes_to_say('secret "absent" not found', lambda: pod.status("unmounted").problem)

def test_a_missing_service_account():
    def check(kind):
        manifest = dict(deployment(kind.lower(), kind.lower()), kind = kind)
        manifest["spec"]["template"]["spec"]["serviceAccountName"] = "absent"
        workload = k8s.create(manifest)
        comes_to_say('serviceaccount "absent" not found', lambda: explain(k8s.get(workload)))
        if kind != "DaemonSet":  # whose controller reports nothing until it has made a pod
            fails("timeout", 'serviceaccount "absent" not found', wait, workload, "2s")

    parallel(check, ["Deployment", "StatefulSet", "DaemonSet"])
