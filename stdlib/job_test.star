load("@std/job.star", "run")

def job(script, restart = "Never", **spec):
    sim.program("task", script)
    template = {"spec": {"restartPolicy": restart, "containers": [{"name": "main", "image": "task"}]}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "task"}, "spec": dict(spec, template = template)}

def test_a_second_run_joins_the_first():
    manifest = job("sleep 600")
    assert.contains(assert.fails("timeout", run, manifest, timeout = "1m").message, "goes on")
    assert.eq([run(manifest).status.succeeded, run(yaml.encode(manifest), echo = False).status.succeeded], [1, 1])
    assert.eq(len(pod.list()), 1)

def test_other_work_is_not_joined():
    manifest = job("true")
    run(manifest)
    manifest["spec"]["template"]["spec"]["containers"][0]["args"] = ["--again"]
    assert.contains(assert.fails("conflict", run, manifest).message, "other images or commands")

def test_the_last_attempt_gives_the_code():
    err = assert.fails("exit", run, job("case $(hostname) in *-0) exit 3 ;; *) exit 4 ;; esac", backoffLimit = 1))
    assert.eq(err.message, "job/task has failed: task-1/main exited with code 4")

def test_a_code_that_is_gone_is_not_made_up():
    manifest = job("sleep 600", backoffLimit = 0)
    sim.delete("task-0", grace = 0, after = "1m")
    assert.contains(assert.fails("failed", run, manifest).message, "backoff limit")

def test_a_timeout_says_what_holds_it_up():
    sim.add({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}, "spec": {"unschedulable": True}})
    assert.contains(assert.fails("timeout", run, job("true"), timeout = "1m").message, "cordoned")

def test_a_job_that_is_deleted_has_failed():
    sim.delete("job/task", after = "1m")
    assert.fails("failed", run, job("sleep 600"))

def test_only_a_job_is_created():
    assert.fails("invalid", run, {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "task"}})
    assert.eq(k8s.list("cm"), [])

def test_an_outage_after_the_creation_is_not_retried():
    manifest = job("sleep 600")
    manifest["metadata"] = {"generateName": "task-"}
    sim.refuse("jobs", verb = "list", kind = "unavailable", times = 2)
    assert.contains(assert.fails("lost", retry, lambda: run(manifest)).message, "has made a change")
    assert.eq(len(k8s.list("jobs")), 1)

def test_an_outage_before_it_is():
    sim.refuse("jobs", verb = "create", kind = "unavailable", times = 2)
    assert.eq(retry(lambda: run(job("true"))).status.succeeded, 1)

def test_a_log_that_cannot_be_read_does_not_fail_the_job():
    sim.refuse("pods/log")
    assert.eq(run(job("echo hello")).status.succeeded, 1)

def test_text_is_read_as_kubectl_reads_it():
    assert.eq(run(yaml.encode(job("true")).replace("\nspec:\n", "\nspec:\n  suspend: no\n")).spec.suspend, False)

def test_the_job_of_another_project_is_refused():
    assert.fails("invalid", run, dict(job("true"), apiVersion = "batch.volcano.sh/v1alpha1"))

def failed(reason, pods, message = "", status = {}, **spec):
    """Returns the error for a Job that has failed already. Each of pods is an index, a code and the second of its end."""
    manifest = job("true", **spec)
    verdict = {"type": "Failed", "status": "True", "reason": reason, "message": message}
    sim.add(dict(manifest, status = dict(status, conditions = [verdict])))
    for number, (index, code, second) in enumerate(pods):
        metadata = {
            "name": "task-%d" % number,
            "creationTimestamp": "2000-01-01T00:00:0%dZ" % number,
            "labels": k8s.get("job/task").spec.selector.matchLabels,
            "annotations": {"batch.kubernetes.io/job-completion-index": str(index)},
        }
        state = {"terminated": {"exitCode": code, "reason": "Error", "finishedAt": "2000-01-01T00:01:0%dZ" % second}}
        pod_status = {"phase": "Failed", "containerStatuses": [{"name": "main", "state": state}]}
        sim.add({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": manifest["spec"]["template"]["spec"], "status": pod_status})
    return catch(run, manifest, echo = False)[1]

def test_the_pod_that_matched_the_policy_gives_the_code():
    message = "Container main for pod default/task-0 failed with exit code 42 matching FailJob rule at index 0"
    assert.contains(failed("PodFailurePolicy", [(0, 42, 1), (1, 75, 2)], message).message, "task-0/main exited with code 42")

def test_no_other_pod_is_blamed_for_a_condition():
    message = "Pod default/task-9 has condition DisruptionTarget matching FailJob rule at index 0"
    err = failed("PodFailurePolicy", [(0, 3, 1)], message)
    assert.eq((err.kind, err.message), ("failed", "job/task has failed: " + message))

def test_a_failed_index_gives_the_code():
    err = failed("FailedIndexes", [(3, 4, 1), (3, 5, 2), (1, 6, 3)], status = {"failedIndexes": "0,2-4"})
    assert.eq(err.message, "job/task has failed: task-1/main exited with code 5; its failed indexes are 0,2-4")

def test_a_failure_that_is_ignored_or_too_late_is_not_blamed():
    policy = {"rules": [{"action": "Ignore", "onExitCodes": {"operator": "In", "values": [75]}}]}
    err = failed("BackoffLimitExceeded", [(0, 3, 2), (1, 75, 1), (2, 4, 3)], backoffLimit = 0, podFailurePolicy = policy)
    assert.contains(err.message, "task-0/main exited with code 3")
