"""What needs the real controllers, or a real runtime's logs."""

load("@std/job.star", "run")
load("@std/triage.star", "explain")
load("../lib.star", "deployment", "fails", "job")

def test_a_job_that_is_deleted_at_its_end_keeps_its_outcome():
    def once(name, script):
        return run(job(name, script, backoffLimit = 0, ttlSecondsAfterFinished = 0), timeout = "3m")

    assert.eq(once("good", "seq 100000").status.succeeded, 1)
    fails("exit", "exited with code 7", once, "bad", "seq 100000; exit 7")

def test_a_last_line_in_pieces():
    run(job("pieces", "echo first; head -c 20000 /dev/zero; sleep 3; echo y"), timeout = "3m")
    assert.eq([[len(line) for line in pod.logs("job/pieces", tail = tail).splitlines()] for tail in (None, 1, 2)], [[5, 20001], [20001], [5, 20001]])

def test_explain_says_why_no_pod_was_made():
    manifest = deployment("refused", "refused")
    manifest["spec"]["template"]["spec"]["serviceAccountName"] = "absent"
    k8s.wait(k8s.apply(manifest), "ReplicaFailure")
    assert.contains(explain("deploy/refused"), 'serviceaccount "absent" not found')
