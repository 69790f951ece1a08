"""Restart a Deployment, StatefulSet or DaemonSet, and wait until it has rolled out."""

def restart(target, *, namespace = None, context = None):
    """Has a workload replace its pods, as `kubectl rollout restart` does, and returns it. It does not wait."""
    workload = _get(target, namespace, context)
    if _is_paused(workload):
        fail(_name(workload), "is paused, so it would not restart: resume it first", kind = "invalid")
    if _is_on_delete(workload):
        fail(_name(workload), "has the strategy OnDelete, so it never rolls out: evict its pods", kind = "invalid")
    if type(target) == "object" and target.metadata.uid != workload.metadata.uid:
        fail(_name(workload), "is gone, and another has taken its name", kind = "not_found")

    # With whole seconds, as kubectl has them, a second restart could change nothing.
    stamp = {"kubectl.kubernetes.io/restartedAt": time.now().format("2006-01-02T15:04:05.000000Z07:00")}
    return k8s.patch(workload, patch = {"spec": {"template": {"metadata": {"annotations": stamp}}}})

def wait(target, timeout = "10m", *, namespace = None, context = None):
    """Returns a workload once all of its pods have its latest template and are available, and its old pods have stopped.

    It is `failed` if a Deployment passes its own progress deadline. That error, and a `timeout`, give
    the `.problem` of each pod that is stuck. Old pods that nothing is going to replace, because the
    workload is paused or has the strategy OnDelete, are `invalid`.
    """
    workload = _get(target, namespace, context)
    deadline = None if timeout == None else time.now() + duration(timeout)
    if _is_overdue(workload):  # after a rollback, that verdict stays for a moment
        _ = catch(k8s.wait, workload, until = lambda latest: not _is_overdue(latest), timeout = "10s")
    progress = {}

    done, err = catch(_await_rollout, workload, deadline, progress)
    if not err:
        return done
    if err.kind not in ("timeout", "failed"):
        fail(err)
    reason = progress.get("left") if err.kind == "timeout" and "could last be watched" not in err.message else None
    lines = ["%s has not rolled out: %s" % (_name(workload), reason or err.message)]
    pods, unlisted = catch(pod.list, workload)
    if unlisted:
        lines.append("its pods cannot be listed: " + unlisted.message)
    lines += ["%s: %s" % (p.name, p.problem) for p in pods or [] if p.problem]
    fail("\n  ".join(lines), kind = err.kind)

def _await_rollout(workload, deadline, progress):
    """Keeps what is still to do in progress["left"]."""

    def time_left():
        return None if deadline == None else max(deadline - time.now(), duration("1s"))

    def has_rolled_out(latest):
        progress["left"] = _what_is_left(latest)
        return not progress["left"]

    pause = 0.1
    while True:
        done = k8s.wait(workload, until = has_rolled_out, timeout = time_left())

        # A status leaves out the pods that are terminating, although they still run.
        stopping, err = catch(_stopping_pods, done)
        if err and err.kind == "forbidden":
            log.warn("old pods of %s may still be running, as they cannot be listed: %s" % (_name(done), err.message))
            return done
        if err:
            fail(err)
        if stopping:
            progress["left"] = "%d old pods are still stopping" % len(stopping)
        elif _is_unchanged(done):  # so both held at the moment of the list
            return done
        else:
            progress["left"] = "its status keeps changing"
        if deadline != None and time.now() >= deadline:
            fail("the time has run out", kind = "timeout")
        sleep(pause)
        pause = min(2 * pause, 1)

def _stopping_pods(workload):
    return [
        p
        for p in pod.list(workload)
        if p.terminating and p.phase not in ("Succeeded", "Failed") and any([owner.controller for owner in p.object.metadata.ownerReferences])
    ]

def _is_unchanged(workload):
    latest = k8s.get(workload)
    return (latest.metadata.uid, latest.metadata.generation, latest.status) == (workload.metadata.uid, workload.metadata.generation, workload.status)

def _get(target, namespace, context):
    workload = k8s.get(target, namespace = namespace, context = context)
    if workload.apiVersion != "apps/v1" or workload.kind not in ("Deployment", "StatefulSet", "DaemonSet"):
        fail(_name(workload), "is no Deployment, StatefulSet or DaemonSet", kind = "invalid")
    return workload

def _name(workload):
    return "%s/%s" % (workload.kind.lower(), workload.metadata.name)

def _is_paused(workload):
    return workload.kind == "Deployment" and workload.spec.paused

def _is_on_delete(workload):
    return workload.kind != "Deployment" and workload.spec.updateStrategy.type == "OnDelete"

def _is_overdue(workload):
    return any([c.reason == "ProgressDeadlineExceeded" for c in workload.status.conditions])

def _what_is_left(workload):
    """Returns what the rollout still has to do, or None. The counts are those of kubectl rollout status."""
    if workload.metadata.deletionTimestamp:
        fail("it is being deleted", kind = "failed")
    status, held_back = workload.status, 0
    if workload.kind == "DaemonSet":
        wanted, existing = status.desiredNumberScheduled, status.currentNumberScheduled
        updated, available = status.updatedNumberScheduled, status.numberAvailable
    else:
        wanted, existing = workload.spec.replicas, status.replicas
        updated, available = status.updatedReplicas, status.availableReplicas
        held_back = k8s.dig(workload, "spec", "updateStrategy", "rollingUpdate", "partition", default = 0)
    why = "".join(["; " + c.message for c in status.conditions if c.type == "ReplicaFailure"])
    if _is_overdue(workload):
        fail("it has passed its progress deadline" + why, kind = "failed")

    outdated = min(existing, wanted) - updated
    if _is_paused(workload):
        why += "; it is paused"
        if outdated > 0 or existing > updated and updated > 0:
            fail(_name(workload), "is paused, so its old pods are not being replaced: resume it", kind = "invalid")
    if _is_on_delete(workload) and outdated > 0:
        why += "; its strategy is OnDelete"
        if available >= wanted and not _stopping_pods(workload):
            fail(_name(workload), "has the strategy OnDelete, so its %d old pods are not being replaced: evict them" % outdated, kind = "invalid")

    if updated < wanted - held_back:
        return "%d of %d pods are up to date%s" % (updated, wanted, why)
    if existing > wanted:
        return "%d old pods are left" % (existing - wanted) if updated < existing else "it has %d pods, and is to have %d" % (existing, wanted)
    if available < wanted:
        return "%d of %d pods are available" % (available, wanted)
    return None
