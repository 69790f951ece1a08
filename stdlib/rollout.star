"""Change what a Deployment, StatefulSet or DaemonSet runs, wait until it has rolled out, and take that back."""

# The annotations of a Deployment that are its own, and not those of one of its revisions.
_OWN_ANNOTATIONS = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "deprecated.deployment.rollback.to",
] + ["deployment.kubernetes.io/" + name for name in ("revision", "revision-history", "desired-replicas", "max-replicas")]

# The reasons for which a container waits that no amount of waiting is likely to mend.
_HOPELESS = ("CrashLoopBackOff", "RunContainerError", "CreateContainerConfigError", "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")

_TIME_TO_GET_READY = duration("5m")

# A container that has crashed within _SHORT_RUN of its start must outlast that run by _MARGIN.
_SHORT_RUN, _MARGIN = duration("1m"), duration("10s")

_IN_THE_WAY = "it has an old template, and is not replaced unless it becomes ready or you delete it"

def restart(target, *, namespace = None, context = None):
    """Has a workload replace its pods, as `kubectl rollout restart` does, and returns it. It does not wait."""
    workload = _get(target, namespace, context)
    if _is_paused(workload):
        fail(_name(workload), "is paused, so it would not restart: resume it first", kind = "invalid")
    if _is_on_delete(workload):
        fail(_name(workload), "has the strategy OnDelete, so it never rolls out: evict its pods", kind = "invalid")
    _check_same(target, workload)
    if _is_held_by_partition(workload):
        log.warn("%s has the partition %d, so no pod restarts until that is lowered" % (_name(workload), _partition(workload)))

    # With whole seconds, as kubectl has them, a second restart could change nothing.
    stamp = {"kubectl.kubernetes.io/restartedAt": time.now().format("2006-01-02T15:04:05.000000Z07:00")}
    return k8s.patch(workload, patch = {"spec": {"template": {"metadata": {"annotations": stamp}}}})

def set_image(target, image, *, container = None, namespace = None, context = None):
    """Gives a workload or a CronJob another image, as `kubectl set image` does, and returns it. It does not wait.

    `image` is such as `"web:2"`, for `container` or else for the only one. It may also name the container
    as kubectl does, `"main=web:2"`, or be a dict of several. `"*"` means all, init containers too.
    """
    workload = _get(target, namespace, context, or_cron_job = True)
    _check_same(target, workload)
    spec = _pod_spec(workload)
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
    patch = {"spec": {"template": {"spec": changed}}}
    return k8s.patch(workload, patch = {"spec": {"jobTemplate": patch}} if workload.kind == "CronJob" else patch)

def _pod_spec(workload):
    return (workload.spec.jobTemplate if workload.kind == "CronJob" else workload).spec.template.spec

def _images_by_container(workload, image, container):
    if type(image) == "string" and "=" in image:
        image = dict([image.split("=", 1)])
    if type(image) == "dict":
        if container or not image:
            fail("want an image and a container, or images that name their containers", kind = "invalid")
        return image
    names = [c.name for c in _pod_spec(workload).containers]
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

    workload = _give_controller_time(workload)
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

def _give_controller_time(workload):
    """Returns a workload once its controller has numbered the latest revision, or after a moment.

    A controller that may not make a ReplicaSet or a pod, as under a quota, never reports on that revision.
    """
    reported, err = catch(k8s.wait, workload, until = lambda latest: True, timeout = "3s")
    if not err:
        return reported
    if err.kind != "timeout":
        fail(err)
    latest = k8s.get(workload)
    _check_same(workload, latest)
    return latest

def _history(workload):
    """Returns a workload's revisions, the oldest first."""
    history = []
    for kept in k8s.list("replicasets.apps" if workload.kind == "Deployment" else "controllerrevisions.apps", workload):
        if [owner for owner in kept.metadata.ownerReferences if owner.controller and owner.uid == workload.metadata.uid]:
            number = kept.metadata.annotations.get("deployment.kubernetes.io/revision", 0) if workload.kind == "Deployment" else kept.revision
            history.append(struct(number = int(number), object = kept))
    return sorted(history, key = lambda r: r.number)

def _current_revision(workload, history):
    """Returns None if the latest template has no revision yet. With Recreate, it gets one only when the old pods are gone."""
    if workload.kind == "Deployment" or not _has_reported(workload):
        history = [r for r in history if _template_of(r.object) == _template_of(workload)]
    return history[-1] if history else None

def _template_of(holder):
    """Returns the pod template of a workload or a revision, without what only the revision adds."""
    template = k8s.to_dict(holder.data if holder.kind == "ControllerRevision" else holder)["spec"]["template"]
    template.pop("$patch", None)
    k8s.dig(template, "metadata", default = {}).pop("creationTimestamp", None)
    k8s.dig(template, "metadata", "labels", default = {}).pop("pod-template-hash", None)
    return template

def wait(target, timeout = "10m", *, namespace = None, context = None, fail_fast = False, on_change = None):
    """Returns a workload once all of its pods have its latest template and are available, and its old pods have stopped.

    Pods below a StatefulSet's partition may keep an older template, and a warning names them.
    A container that has crashed within a minute of its start counts only once it has run 10 s longer than that,
    since one with no readiness probe is ready between its crashes.

    Given what a change returned, as in `wait(set_image(...))`, it is a `conflict` if someone else replaces or
    undoes that template. A later change by this run is none, and a name means whichever template is the latest.

    It is `failed` if a Deployment passes its own progress deadline, or if a StatefulSet waits for an old pod
    that is broken and must be deleted. Those errors, and a `timeout`, give the `.problem` of each pod that is
    stuck. Old pods that nothing is going to replace, because the workload is paused, has the strategy OnDelete
    or has a partition that covers all of them, are `invalid`. With `fail_fast` it is `failed` as soon as a pod
    of the latest template crashes, cannot pull its image, or lacks a ConfigMap or Secret for its variables.

    `on_change` is called with the workload each time that it is looked at, and its error ends the wait.
    """
    skipped = k8s.skip_wait(target, until = "rolled out", namespace = namespace, context = context)
    if skipped:
        return skipped
    workload = _get(target, namespace, context)
    _check_not_replaced(target, workload)
    deadline = None if timeout == None else time.now() + duration(timeout)
    if _is_overdue(workload):  # after a rollback, that verdict stays for a moment
        _ = catch(k8s.wait, workload, until = lambda latest: not _is_overdue(latest), timeout = "10s")
    progress = {"on_change": on_change or (lambda latest: None)}

    def finish():
        return _await_rollout(target, workload, deadline, progress)

    done, err = catch(_while_watching_pods, finish, workload, fail_fast, progress)
    if not err:
        return done
    if err.kind not in ("timeout", "failed"):
        fail(err)

    # What has failed may be someone else's template.
    latest, _ = catch(k8s.get, workload)
    if latest:
        _check_not_replaced(target, latest)
    is_known = err.kind == "timeout" and "could last be watched" not in err.message and (not latest or _has_reported(latest))
    reason = is_known and progress.get("left") or err.message
    fail("\n  ".join(["%s has not rolled out: %s" % (_name(workload), reason)] + _causes(latest or workload)), kind = err.kind)

def _check_not_replaced(target, latest):
    if k8s.template_replaced(target, latest):
        fail(
            "someone else has replaced or undone the template that this run gave %s," % _name(latest),
            "which now has the images %s:" % ", ".join([c.image for c in latest.spec.template.spec.containers]),
            'to wait for whichever template is the latest, pass its name, "%s"' % _name(latest),
            kind = "conflict",
        )

def _causes(workload):
    """Returns a line for each thing that holds a rollout up."""
    pods, unlisted = catch(pod.list, workload)
    lines = ["its pods cannot be listed: " + unlisted.message] if unlisted else []
    for p in pods or []:
        problem = p.problem or _recent_crash(p, {})
        if problem:
            lines.append("%s: %s%s" % (p.name, problem, "; " + _IN_THE_WAY if _is_in_the_way(p, workload) else ""))

    # That a pod cannot be made, as for lack of its service account, shows only in an event. A Deployment has a condition for it.
    if workload.kind != "Deployment":
        events, _ = catch(k8s.events, workload)
        lines += [e.message for e in (events or [])[-1:] if e.type == "Warning"]
    return lines

def _while_watching_pods(finish, workload, fail_fast, progress):
    """Calls finish, unless a pod shows that it would wait in vain. That changes nothing in a workload's status."""
    if not fail_fast and workload.kind != "StatefulSet":
        return finish()
    changes, err = catch(pod.watch, workload)
    if err and fail_fast:
        fail(err)
    if err:
        return finish()

    def finish_and_close():
        defer(changes.close)
        return finish()

    def look_out():
        for event in changes:
            if event.type not in ("ADDED", "MODIFIED") or not _is_broken(event.status):
                continue
            if fail_fast and _is_latest(event.status, workload):
                fail("its new pod %s has failed" % event.name, kind = "failed")
            _check_not_stuck(workload, progress)

    def look_out_while_possible():
        _, err = catch(look_out)
        if err and (fail_fast or err.kind == "failed"):
            fail(err)

    return parallel(scope, [finish_and_close, look_out_while_possible], on_error = "cancel")[0]

def _is_broken(p):
    if p.ready or p.terminating or p.phase == "Failed":  # a pod that its node has evicted gets a successor
        return False
    return any([c.reason in _HOPELESS or c.exit_code for c in p.containers if c.kind != "ephemeral"])

def _is_latest(p, workload):
    """Returns whether a pod has the workload's latest template, which it tells by the name of its revision."""
    workload = _give_controller_time(workload)
    history = _history(workload)
    current = _current_revision(workload, history)
    own = p.labels.get("pod-template-hash" if workload.kind == "Deployment" else "controller-revision-hash")
    if not own or not current:
        return not own and not history
    return ("-" + current.object.metadata.name).endswith("-" + own)

def _check_not_stuck(workload, progress):
    """Fails if a StatefulSet waits for an old pod that is broken, and warns of one that may yet become ready."""
    if workload.kind != "StatefulSet":
        return

    def look():
        latest = k8s.get(workload)
        pods = [p for p in pod.list(latest) if _is_in_the_way(p, latest)]
        return [(p, _stays_broken(p, latest)) for p in pods] if pods and _is_unchanged(latest) else []

    found, _ = catch(look)  # without it, the wait just goes on
    stuck = [p.name for p, stays_broken in found or [] if stays_broken]
    if stuck:
        fail("it never replaces an old pod that is broken: delete %s, and wait again" % ", ".join(stuck), kind = "failed")
    for p, _ in found or []:
        if p.uid not in progress.setdefault("warned", set()):
            progress["warned"].add(p.uid)
            log.warn("%s waits for its pod %s: %s" % (_name(workload), p.name, _IN_THE_WAY))

def _is_in_the_way(p, workload):
    """Returns whether a StatefulSet waits for a pod to become ready before it replaces that same pod."""
    if workload.kind != "StatefulSet" or not _has_reported(workload) or p.ready or p.terminating or p.phase in ("Succeeded", "Failed"):
        return False
    if workload.spec.updateStrategy.type == "Recreate" or workload.spec.podManagementPolicy == "Parallel" and not _is_on_delete(workload):
        return False
    index = int(p.name.rpartition("-")[2]) if re.search(r"-\d+$", p.name) else 0
    is_held_back = index - k8s.dig(workload, "spec", "ordinals", "start", default = 0) < _partition(workload)
    wanted = workload.status.currentRevision if is_held_back else workload.status.updateRevision
    return bool(wanted) and p.labels.get("controller-revision-hash", wanted) != wanted

def _stays_broken(p, workload):
    """Of a revision that has been given up, one crash or a long wait says enough. Of one that has served, they do not."""
    if p.labels["controller-revision-hash"] != workload.status.currentRevision:
        since = [c.lastTransitionTime for c in p.object.status.conditions if c.type in ("Ready", "PodScheduled") and c.status == "False"]
        return _is_broken(p) or any([time.now() - time.parse_time(at) >= _TIME_TO_GET_READY for at in since if at])
    return any([c.reason in _HOPELESS for c in p.containers if c.kind != "ephemeral"])

def _await_rollout(target, workload, deadline, progress):
    """Keeps what is still to do in progress["left"]."""

    def time_left():
        return None if deadline == None else max(deadline - time.now(), duration("1s"))

    def note(left):
        if left and left != progress.get("shown"):
            progress["shown"] = left
            log.progress("%s: %s" % (_name(workload), left))
        progress["left"] = left

    def has_rolled_out(latest):
        _check_not_replaced(target, latest)
        progress["on_change"](latest)
        note(_what_is_left(latest))
        if progress["left"] and progress.get("generation") != latest.metadata.generation:
            progress["generation"] = latest.metadata.generation
            _check_not_stuck(latest, progress)
        return not progress["left"]

    pause, first_seen = 0.1, {}
    while True:
        done = k8s.wait(workload, until = has_rolled_out, timeout = time_left())

        # A status leaves out the pods that are terminating, although they still run.
        pods, err = catch(_own_pods, done)
        if err and err.kind == "forbidden":
            log.warn("old pods of %s may still be running, as they cannot be listed: %s" % (_name(done), err.message))
            return done
        if err:
            fail(err)
        stopping = [p for p in pods if p.terminating]
        crashing = [p for p in pods if not p.terminating and (_is_broken(p) or _recent_crash(p, first_seen))]
        if crashing:
            note("%d pods have just crashed" % len(crashing))
        elif stopping:
            note("%d old pods are still stopping" % len(stopping))
        elif _is_unchanged(done):  # so both held at the moment of the list
            _warn_of_partition(done, pods)
            return done
        else:
            progress["left"] = "its status keeps changing"
        if deadline != None and time.now() >= deadline:
            fail("the time has run out", kind = "timeout")
        sleep(pause)
        pause = min(2 * pause, 1)

def _warn_of_partition(workload, pods):
    latest = workload.status.updateRevision if _partition(workload) else None
    held = sorted([p.name for p in pods if latest and p.labels.get("controller-revision-hash", latest) != latest])
    if held:
        log.warn("%s has the partition %d, so these pods keep an older template: %s" % (_name(workload), _partition(workload), ", ".join(held)))

def _own_pods(workload):
    """Returns the pods that a workload has made, and that have not finished."""
    return [p for p in pod.list(workload) if p.phase not in ("Succeeded", "Failed") and any([owner.controller for owner in p.object.metadata.ownerReferences])]

def _recent_crash(p, first_seen):
    """Describes a container that is running again after an early crash, and has yet to show that it stays up.

    first_seen keeps when each such run was first seen, which bounds the wait if the node's clock is ahead.
    """
    for c in p.object.status.containerStatuses + p.object.status.initContainerStatuses:
        last = c.lastState.terminated
        if not (c.state.running and c.state.running.startedAt and last and last.exitCode and last.startedAt and last.finishedAt):
            continue
        lasted = time.parse_time(last.finishedAt) - time.parse_time(last.startedAt)
        began = min(time.parse_time(c.state.running.startedAt), first_seen.setdefault((p.uid, c.name, c.restartCount), time.now()))
        if lasted < _SHORT_RUN and time.now() - began < lasted + _MARGIN:
            return "container %s has just been restarted, as it exited with code %d after %s" % (c.name, last.exitCode, lasted)
    return None

def _is_unchanged(workload):
    latest = k8s.get(workload)
    return (latest.metadata.uid, latest.metadata.generation, latest.status) == (workload.metadata.uid, workload.metadata.generation, workload.status)

def _get(target, namespace, context, or_cron_job = False):
    workload = k8s.get(target, namespace = namespace, context = context)
    if or_cron_job and (workload.apiVersion, workload.kind) == ("batch/v1", "CronJob"):
        return workload
    if workload.apiVersion != "apps/v1" or workload.kind not in ("Deployment", "StatefulSet", "DaemonSet"):
        fail(_name(workload), "is no Deployment, StatefulSet or DaemonSet" + (", nor a CronJob" if or_cron_job else ""), kind = "invalid")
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

def _partition(workload):
    return k8s.dig(workload, "spec", "updateStrategy", "rollingUpdate", "partition", default = 0) if workload.kind == "StatefulSet" else 0

def _is_held_by_partition(workload):
    return workload.kind == "StatefulSet" and workload.spec.replicas > 0 and _partition(workload) >= workload.spec.replicas

def _has_old_pods(stateful_set):
    """The counts alone do not tell, as a pod that is terminating never counts as up to date."""
    latest = stateful_set.status.updateRevision
    if stateful_set.status.currentRevision != latest:
        return True
    pods, _ = catch(pod.list, stateful_set)
    return any([p.labels.get("controller-revision-hash", latest) != latest for p in pods or [] if not p.terminating])

def _has_reported(workload):
    """Returns whether a workload's status is for its latest spec."""
    return (workload.status.observedGeneration or 0) >= workload.metadata.generation

def _is_overdue(workload):
    return any([c.reason == "ProgressDeadlineExceeded" for c in workload.status.conditions])

def _what_is_left(workload):
    """Returns what the rollout still has to do, or None. The counts are those of kubectl rollout status."""
    if workload.metadata.deletionTimestamp:
        fail("it is being deleted", kind = "failed")
    status = workload.status
    if workload.kind == "DaemonSet":
        wanted, existing = status.desiredNumberScheduled, status.currentNumberScheduled
        updated, available = status.updatedNumberScheduled, status.numberAvailable
    else:
        wanted, existing = workload.spec.replicas, status.replicas
        updated, available = status.updatedReplicas, status.availableReplicas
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
        if available >= wanted and not any([p.terminating for p in _own_pods(workload)]):
            fail(_name(workload), "has the strategy OnDelete, so its %d old pods are not being replaced: evict them" % outdated, kind = "invalid")
    if _is_held_by_partition(workload) and outdated > 0 and _has_old_pods(workload):
        fail(_name(workload), "has the partition %d, so its %d old pods are not being replaced: lower it" % (_partition(workload), outdated), kind = "invalid")

    if updated < wanted - _partition(workload):
        return "%d of %d pods are up to date%s" % (updated, wanted, why)
    if existing > wanted:
        return "%d old pods are left" % (existing - wanted) if updated < existing else "it has %d pods, and is to have %d" % (existing, wanted)
    if available < wanted:
        return "%d of %d pods are available" % (available, wanted)
    return None
