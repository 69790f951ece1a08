"""Change what a Deployment, StatefulSet or DaemonSet runs, wait until it has rolled out, and take that back."""

# The annotations of a Deployment that are its own, and not those of one of its revisions.
_OWN_ANNOTATIONS = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "deprecated.deployment.rollback.to",
] + ["deployment.kubernetes.io/" + name for name in ("revision", "revision-history", "desired-replicas", "max-replicas")]

# The reasons for which a container waits that no amount of waiting is likely to mend.
_HOPELESS = ("CrashLoopBackOff", "RunContainerError", "CreateContainerConfigError", "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")

def restart(target, *, namespace = None, context = None):
    """Has a workload replace its pods, as `kubectl rollout restart` does, and returns it. It does not wait."""
    workload = _get(target, namespace, context)
    if _is_paused(workload):
        fail(_name(workload), "is paused, so it would not restart: resume it first", kind = "invalid")
    if _is_on_delete(workload):
        fail(_name(workload), "has the strategy OnDelete, so it never rolls out: evict its pods", kind = "invalid")
    _check_same(target, workload)

    # With whole seconds, as kubectl has them, a second restart could change nothing.
    stamp = {"kubectl.kubernetes.io/restartedAt": time.now().format("2006-01-02T15:04:05.000000Z07:00")}
    return k8s.patch(workload, patch = {"spec": {"template": {"metadata": {"annotations": stamp}}}})

def set_image(target, image, *, container = None, namespace = None, context = None):
    """Gives a workload another image, as `kubectl set image` does, and returns it. It does not wait.

    `image` is such as `"web:2"`, for `container` or else for the only one. It may also name the container
    as kubectl does, `"main=web:2"`, or be a dict of several. `"*"` means all, init containers too.
    """
    workload = _get(target, namespace, context)
    _check_same(target, workload)
    spec = workload.spec.template.spec
    names = [c.name for c in spec.initContainers + spec.containers]
    images = _images_by_container(workload, image, container)
    for name, wanted in images.items():
        if name != "*" and name not in names:
            fail("%s has no container %s: it has %s" % (_name(workload), name, ", ".join(names)), kind = "not_found")
        if type(wanted) != "string" or not wanted.strip() or wanted.endswith(":"):
            fail("%r is not an image" % (wanted,), kind = "invalid")
    changed = {}
    for field in ("initContainers", "containers"):
        for c in getattr(spec, field):
            if c.name in images or "*" in images:
                changed.setdefault(field, []).append({"name": c.name, "image": images.get(c.name) or images["*"]})
    return k8s.patch(workload, patch = {"spec": {"template": {"spec": changed}}})

def _images_by_container(workload, image, container):
    if type(image) == "string" and "=" in image:
        image = dict([image.split("=", 1)])
    if type(image) == "dict":
        if container or not image:
            fail("want an image and a container, or images that name their containers", kind = "invalid")
        return image
    names = [c.name for c in workload.spec.template.spec.containers]
    if not container and len(names) > 1:
        fail("%s has the containers %s: say which with container=" % (_name(workload), ", ".join(names)), kind = "invalid")
    return {container or names[0]: image}

def undo(target, to_revision = None, *, namespace = None, context = None):
    """Takes a workload back to its previous revision, as `kubectl rollout undo` does, and returns it. It does not wait.

    A second call goes forward again, so do not retry one that is `lost`. A workload that has no such revision is `not_found`.
    """
    workload = _get(target, namespace, context)
    _check_same(target, workload)
    if _is_paused(workload):
        fail(_name(workload), "is paused, so it would not roll back: resume it first", kind = "invalid")

    # Until its controller has seen the latest change, the previous revision would be one too early.
    workload = k8s.wait(workload, until = lambda latest: True, timeout = "1m")
    history = _history(workload)
    current = _current_revision(workload, history)
    if to_revision:
        wanted = [r for r in history if r.number == to_revision]
    else:
        wanted = [r for r in history if r != current][-1:]
    if not wanted:
        known = ", ".join([str(r.number) for r in history]) or "none"
        fail("%s has no %s; its revisions are: %s" % (_name(workload), "revision %s" % to_revision if to_revision else "earlier revision", known), kind = "not_found")
    if wanted[0] == current:
        return workload
    if workload.kind != "Deployment":
        return k8s.patch(workload, patch = k8s.to_dict(wanted[0].object)["data"])
    annotations = {name: text for name, text in workload.metadata.annotations.items() if name in _OWN_ANNOTATIONS}
    annotations.update({name: text for name, text in wanted[0].object.metadata.annotations.items() if name not in _OWN_ANNOTATIONS})
    return k8s.patch(workload, type = "json", patch = [
        {"op": "replace", "path": "/spec/template", "value": _template_of(wanted[0].object)},
        {"op": "add", "path": "/metadata/annotations", "value": annotations},
    ])

def _history(workload):
    """Returns a workload's revisions, the oldest first."""
    history = []
    for kept in k8s.list("replicasets.apps" if workload.kind == "Deployment" else "controllerrevisions.apps", workload):
        if [owner for owner in kept.metadata.ownerReferences if owner.controller and owner.uid == workload.metadata.uid]:
            number = kept.metadata.annotations.get("deployment.kubernetes.io/revision", 0) if workload.kind == "Deployment" else kept.revision
            history.append(struct(number = int(number), object = kept))
    return sorted(history, key = lambda r: r.number)

def _current_revision(workload, history):
    """Returns None for a Deployment that has yet to make its ReplicaSet, as with Recreate it does only when the old pods are gone."""
    if workload.kind == "Deployment":
        history = [r for r in history if _template_of(r.object) == _template_of(workload)]
    return history[-1] if history else None

def _template_of(workload):
    template = k8s.to_dict(workload.spec.template)
    k8s.dig(template, "metadata", "labels", default = {}).pop("pod-template-hash", None)
    return template

def wait(target, timeout = "10m", *, namespace = None, context = None, fail_fast = False):
    """Returns a workload once all of its pods have its latest template and are available, and its old pods have stopped.

    It is `failed` if a Deployment passes its own progress deadline. That error, and a `timeout`, give
    the `.problem` of each pod that is stuck. Old pods that nothing is going to replace, because the
    workload is paused or has the strategy OnDelete, are `invalid`. With `fail_fast` it is `failed` as
    soon as a pod of the latest template crashes, cannot pull its image, or lacks a ConfigMap or Secret for its variables.
    """
    workload = _get(target, namespace, context)
    deadline = None if timeout == None else time.now() + duration(timeout)
    if _is_overdue(workload):  # after a rollback, that verdict stays for a moment
        _ = catch(k8s.wait, workload, until = lambda latest: not _is_overdue(latest), timeout = "10s")
    progress = {}

    done, err = catch(_await_unless_broken if fail_fast else _await_rollout, workload, deadline, progress)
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

    # That a pod cannot be made, as for lack of its service account, shows only in an event. A Deployment has a condition for it.
    if workload.kind != "Deployment":
        events, _ = catch(k8s.events, workload)
        lines += [e.message for e in (events or [])[-1:] if e.type == "Warning"]
    fail("\n  ".join(lines), kind = err.kind)

def _await_unless_broken(workload, deadline, progress):
    changes = pod.watch(workload)

    def finish():
        defer(changes.close)
        return _await_rollout(workload, deadline, progress)

    def look_out():
        for event in changes:
            if event.type in ("ADDED", "MODIFIED") and _is_broken(event.status) and _is_latest(event.status, workload):
                fail("its new pod %s has failed" % event.name, kind = "failed")

    return parallel(scope, [finish, look_out], on_error = "cancel")[0]

def _is_broken(p):
    if p.ready or p.terminating or p.phase == "Failed":  # a pod that its node has evicted gets a successor
        return False
    return any([c.reason in _HOPELESS or c.exit_code for c in p.containers if c.kind != "ephemeral"])

def _is_latest(p, workload):
    """Returns whether a pod has the workload's latest template, which it tells by the name of its revision."""
    workload = k8s.wait(workload, until = lambda latest: True, timeout = "1m")
    history = _history(workload)
    current = _current_revision(workload, history)
    own = p.labels.get("pod-template-hash" if workload.kind == "Deployment" else "controller-revision-hash")
    if not own or not current:
        return not own and not history
    return ("-" + current.object.metadata.name).endswith("-" + own)

def _await_rollout(workload, deadline, progress):
    """Keeps what is still to do in progress["left"]."""

    def time_left():
        return None if deadline == None else max(deadline - time.now(), duration("1s"))

    def note(left):
        if left and left != progress.get("shown"):
            progress["shown"] = left
            log.progress("%s: %s" % (_name(workload), left))
        progress["left"] = left

    def has_rolled_out(latest):
        note(_what_is_left(latest))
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
            note("%d old pods are still stopping" % len(stopping))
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

def _check_same(target, workload):
    if type(target) == "object" and target.metadata.uid != workload.metadata.uid:
        fail(_name(workload), "is gone, and another has taken its name", kind = "not_found")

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
