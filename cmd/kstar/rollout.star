"""The command "kstar rollout". What it prints is worded as kubectl's, for the scripts that look for that."""

load("@std/rollout.star", "restart", "undo", "wait")

_LONGEST_OUTAGE = duration("5m")

def rollout_restart(target):
    print(_name(restart(target)), "restarted")

def rollout_undo(target, to_revision):
    before = k8s.get(target)
    after = undo(before, to_revision)
    if after.metadata.generation == before.metadata.generation:
        print(_name(after), "skipped rollback (current template already matches revision %d)" % to_revision)
    else:
        print(_name(after), "rolled back")

def rollout_status(target, watch, revision, fail_fast, timeout = None):
    if not watch:
        print(_look_once(k8s.get(target), revision, fail_fast))
        return
    lines, began, last = [], time.now(), {}

    def report(workload):
        if not last.pop("has_failed", False):  # the first look of a new attempt may be all that still works
            last["seen"] = time.now()
        _check_revision(workload, revision)
        line = _waiting(workload)
        if line and line not in lines[-1:]:
            lines.append(line)
            print(line)

    # A watch outlasts an outage, and a single request, as for the pods that are stopping, does not.
    while True:
        left = max(timeout - (time.now() - began), duration("1s")) if timeout else None
        done, err = catch(wait, target, left, fail_fast = fail_fast, on_change = report)
        if not err:
            print(_finished(done))
            return
        if err.kind != "unavailable" or not last or time.now() - last["seen"] > _LONGEST_OUTAGE:
            fail(err)
        if timeout and time.now() - began >= timeout:
            fail("timed out waiting for %s: %s" % (target, err.message), kind = "timeout")
        if err.message != last.get("warning"):
            last["warning"] = err.message
            log.warn("%s; trying again" % err.message)
        last["has_failed"] = True
        sleep("1s")

def _look_once(workload, revision, fail_fast):
    if (workload.status.observedGeneration or 0) < workload.metadata.generation:
        return "Waiting for %s spec update to be observed..." % workload.kind.lower().replace("daemonset", "daemon set")
    _check_revision(workload, revision)

    # Only wait knows whether it has failed or cannot go on, and whether its old pods have stopped.
    seen, patience = [], "1s" if _waiting(workload) and not fail_fast else "3s"
    done, err = catch(wait, workload, patience, fail_fast = fail_fast, on_change = seen.append)
    if not err:
        return _finished(done)
    if err.kind != "timeout" or not seen and not _waiting(workload):
        fail(err)
    for line in err.message.splitlines():
        log.info(line.strip())
    return _waiting(seen[-1] if seen else workload) or "Waiting for rollout to finish..."

def _name(workload):
    return "%s.apps/%s" % (workload.kind.lower(), workload.metadata.name)

def _check_revision(workload, wanted):
    if wanted and workload.kind == "Deployment":
        actual = workload.metadata.annotations.get("deployment.kubernetes.io/revision", "none")
        if actual != str(wanted):
            fail("%s is at the revision %s, and not at %d" % (_name(workload), actual, wanted), kind = "conflict")

def _waiting(workload):
    """Returns what the counts show to be left, or None. Whether it has finished is for wait to say."""
    status = workload.status
    if workload.kind == "StatefulSet":
        return _waiting_for_stateful_set(workload)
    if workload.kind == "DaemonSet":
        start, wanted = 'Waiting for daemon set "%s" rollout to finish: ' % workload.metadata.name, status.desiredNumberScheduled
        if status.updatedNumberScheduled < wanted:
            return start + "%d out of %d new pods have been updated..." % (status.updatedNumberScheduled, wanted)
        if status.numberAvailable < wanted:
            return start + "%d of %d updated pods are available..." % (status.numberAvailable, wanted)
        return None
    start, updated = 'Waiting for deployment "%s" rollout to finish: ' % workload.metadata.name, status.updatedReplicas
    if updated < workload.spec.replicas:
        return start + "%d out of %d new replicas have been updated..." % (updated, workload.spec.replicas)
    if status.replicas > updated:
        return start + "%d old replicas are pending termination..." % (status.replicas - updated)
    if status.availableReplicas < updated:
        return start + "%d of %d updated replicas are available..." % (status.availableReplicas, updated)
    return None

def _waiting_for_stateful_set(workload):
    status, rolling = workload.status, workload.spec.updateStrategy.rollingUpdate
    if status.readyReplicas < workload.spec.replicas:
        return "Waiting for %d pods to be ready..." % (workload.spec.replicas - status.readyReplicas)
    if rolling:
        wanted = workload.spec.replicas - (rolling.partition or 0)
        if status.updatedReplicas < wanted:
            return "Waiting for partitioned roll out to finish: %d out of %d new pods have been updated..." % (status.updatedReplicas, wanted)
    elif status.updateRevision != status.currentRevision:
        return "waiting for statefulset rolling update to complete %d pods at revision %s..." % (status.updatedReplicas, status.updateRevision)
    return None

def _finished(workload):
    status = workload.status
    if workload.kind != "StatefulSet":
        return '%s "%s" successfully rolled out' % ("deployment" if workload.kind == "Deployment" else "daemon set", workload.metadata.name)
    if workload.spec.updateStrategy.rollingUpdate:
        return "partitioned roll out complete: %d new pods have been updated..." % status.updatedReplicas
    return "statefulset rolling update complete %d pods at revision %s..." % (status.updatedReplicas, status.updateRevision)
