"""Restart a Deployment, StatefulSet or DaemonSet, and wait until it has rolled out."""

def restart(target, *, namespace = None, context = None):
    """Has a workload replace its pods, as `kubectl rollout restart` does, and returns it. It does not wait."""
    workload = _get(target, namespace, context)
    if k8s.dig(workload, "spec", "paused"):
        fail(_name(workload), "is paused, so it would not restart: resume it first", kind = "invalid")

    # With whole seconds, as kubectl has them, a second restart could change nothing.
    stamp = {"kubectl.kubernetes.io/restartedAt": time.now().format("2006-01-02T15:04:05.000000Z07:00")}
    return k8s.patch(workload, patch = {"spec": {"template": {"metadata": {"annotations": stamp}}}})

def wait(target, timeout = "10m", *, namespace = None, context = None):
    """Returns a workload once all of its pods have its latest template and are available.

    It is `failed` if a Deployment passes its own progress deadline. That error, and a `timeout`, give
    the `.problem` of each pod that is stuck.
    """
    workload = _get(target, namespace, context)
    if _is_overdue(workload):  # after a rollback, that verdict stays for a moment
        _ = catch(k8s.wait, workload, until = lambda latest: not _is_overdue(latest), timeout = "10s")
    seen = ["its controller has not reported on its latest spec"]

    def has_rolled_out(latest):
        seen.append(_what_is_left(latest))
        return not seen[-1]

    done, err = catch(k8s.wait, workload, until = has_rolled_out, timeout = timeout)
    if not err:
        return done
    if err.kind not in ("timeout", "failed"):
        fail(err)
    lines = ["%s has not rolled out: %s" % (_name(workload), seen[-1] if err.kind == "timeout" else err.message)]
    pods, unlisted = catch(pod.list, workload)
    if unlisted:
        lines.append("its pods cannot be listed: " + unlisted.message)
    lines += ["%s: %s" % (p.name, p.problem) for p in pods or [] if p.problem]
    fail("\n  ".join(lines), kind = err.kind)

def _get(target, namespace, context):
    workload = k8s.get(target, namespace = namespace, context = context)
    if workload.apiVersion != "apps/v1" or workload.kind not in ("Deployment", "StatefulSet", "DaemonSet"):
        fail(_name(workload), "is no Deployment, StatefulSet or DaemonSet", kind = "invalid")
    if k8s.dig(workload, "spec", "updateStrategy", "type") == "OnDelete":
        fail(_name(workload), "has the strategy OnDelete, so it never rolls out: evict its pods", kind = "invalid")
    return workload

def _name(workload):
    return "%s/%s" % (workload.kind.lower(), workload.metadata.name)

def _is_overdue(workload):
    return any([c.reason == "ProgressDeadlineExceeded" for c in workload.status.conditions])

def _what_is_left(workload):
    """Returns what the rollout still has to do, or None. The rules are those of kubectl rollout status."""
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

    if updated < wanted - held_back:
        return "%d of %d pods are up to date%s" % (updated, wanted, why)
    if existing > wanted:
        return "%d old pods are left" % (existing - wanted)
    if available < wanted:
        return "%d of %d pods are available" % (available, wanted)
    return None
