"""Take a node out of service, and put it back."""

def cordon(name, *, context = None):
    """Keeps new pods off a node, and returns it."""
    return k8s.patch("node", name, {"spec": {"unschedulable": True}}, context = context)

def uncordon(name, *, context = None):
    """Lets new pods onto a node again, and returns it."""
    return k8s.patch("node", name, {"spec": {"unschedulable": None}}, context = context)

def drain(name, *, force = False, delete_local_data = False, timeout = "10m", context = None):
    """Cordons a node, evicts its pods as their disruption budgets allow, and returns them once they are gone.

    Mirror pods and those of DaemonSets stay. A pod that nothing would replace needs `force`, and one
    with an emptyDir `delete_local_data`: without them it is `invalid`, and nothing is changed. After
    any other error, which names each pod that is left, the node stays cordoned. A warning names each pod
    that has come to the node in spite of the cordon, as one does that tolerates every taint.
    """
    node = k8s.get("node", name, context = context)

    def pods_to_evict():
        pods = pod.list(fields = "spec.nodeName=" + node.metadata.name, namespace = "*", context = context)
        pods = [p for p in pods if not _stays(p, context)]
        objections = [_line(p, why) for p in pods for why in _objections(p, force, delete_local_data)]
        if objections:
            fail("\n  ".join(["node %s cannot be drained:" % name] + objections), kind = "invalid")
        return pods

    pods_to_evict()
    cordon(name, context = context)
    pods = pods_to_evict()  # one may have arrived meanwhile
    left = set([p.uid for p in pods])
    log.progress("node %s is cordoned, and has %d pods to evict" % (name, len(left)))

    def evict(p):
        _, err = catch(pod.evict, p, timeout = timeout)
        if err and err.kind != "not_found":
            return struct(kind = err.kind, line = _line(p, err.message))
        log.info(("%s/%s had gone already" if err else "evicted %s/%s") % (p.namespace, p.name))
        left.remove(p.uid)
        log.progress("%d of %d pods have left node %s" % (len(pods) - len(left), len(pods), name))
        return None

    # All at once, or the pods that wait for a budget would hold up the others.
    failures = [f for f in parallel(evict, pods, limit = max(len(pods), 1)) if f]
    if failures:
        heading = "node %s is cordoned, but %d of %d pods are left:" % (name, len(failures), len(pods))
        fail("\n  ".join([heading] + [f.line for f in failures]), kind = failures[0].kind)
    _warn_of_newcomers(node, pods, context)
    return pods

def _warn_of_newcomers(node, evicted, context):
    name = node.metadata.name
    if any([_controller(p) and _tolerates_a_cordon(p) for p in evicted]):
        sleep("2s")  # a StatefulSet makes the next pod only once the last one is gone

    def newcomers():
        gone = set([p.uid for p in evicted])
        pods = pod.list(fields = "spec.nodeName=" + name, namespace = "*", context = context)
        return [p for p in pods if p.uid not in gone and not _has_finished(p) and not _stays(p, context)]

    pods, err = catch(retry, newcomers)
    if err:
        log.warn("node %s is drained, but whether a pod has come back to it is not known: %s" % (name, err.message))
    for p in pods or []:
        why = "it tolerates the cordon" if _tolerates_a_cordon(p) else "a cordon does not stop a pod that has a nodeName"
        log.warn("%s/%s has come to node %s during the drain, and is still there: %s" % (p.namespace, p.name, name, why))

def _tolerates_a_cordon(p):
    return any([t.key in ("", "node.kubernetes.io/unschedulable") and t.effect in ("", "NoSchedule") for t in p.object.spec.tolerations])

def _line(p, text):
    return "%s/%s: %s" % (p.namespace, p.name, text)

def _has_finished(p):
    return p.phase in ("Succeeded", "Failed")

def _controller(p):
    owners = [owner for owner in p.object.metadata.ownerReferences if owner.controller]
    return owners[0] if owners else None

def _is_daemon(p):
    """Other projects have a kind of that name too. As for kubectl, their pods are evicted like any other."""
    controller = _controller(p)
    return controller != None and (controller.apiVersion, controller.kind) == ("apps/v1", "DaemonSet")

def _stays(p, context):
    if "kubernetes.io/config.mirror" in p.object.metadata.annotations:
        return True
    if _has_finished(p) or not _is_daemon(p):
        return False
    _, err = catch(k8s.get, "daemonsets.apps", _controller(p).name, namespace = p.namespace, context = context)
    if err and err.kind != "not_found":
        fail(err)
    return not err

def _objections(p, force, delete_local_data):
    objections = []
    if _has_finished(p):
        return objections

    # A daemon that does not stay has lost its DaemonSet.
    if not force and (_controller(p) == None or _is_daemon(p)):
        objections.append("nothing would replace it, so it needs force")
    if not delete_local_data and any([volume.emptyDir != None for volume in p.object.spec.volumes]):
        objections.append("its emptyDir would be lost, so it needs delete_local_data")
    return objections
