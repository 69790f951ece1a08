"""Run a Job as if it were a command."""

# The labels that the server adds to a Job's template, and that differ from one Job to the next.
_OWN_LABELS = ("controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name")

# The parts of a template to which a queue, such as Kueue, can add while the Job is suspended.
_OPEN_TO_A_QUEUE = tuple(["template." + path for path in (
    "metadata.labels.",
    "metadata.annotations.",
    "spec.nodeSelector.",
    "spec.affinity.nodeAffinity.",
    "spec.tolerations.",
)])

def run(manifest, *, echo = True, timeout = None, namespace = None, context = None, name = None):
    """Creates a Job, or joins the one that has its name, and returns it once it is complete.

    `manifest` is a dict, or YAML text with one document. `echo` prints the logs of all its attempts as
    they come. A Job that fails raises `exit` with the code of the container that made it fail, or `failed` if
    that is not known. After a `timeout` the Job goes on, and the same call joins it. One of that name with
    another pod template or number of completions is a `conflict`, but what a queue has added does not count.

    In place of a manifest, `"cronjob/NAME"` or a CronJob runs that now, as `kubectl create job --from` does,
    in its own namespace and context. The Job gets a new name each time, unless it is given a `name`.
    """
    if type(manifest) == "string" and re.match(r"(cj|cronjobs?(\.batch)?)/\S+$", manifest):
        manifest = k8s.get(manifest, namespace = namespace, context = context)
    elif type(manifest) == "object" and manifest.kind == "CronJob" and (namespace or context):
        _ = k8s.get(manifest, namespace = namespace, context = context)  # which refuses those that contradict it
    if type(manifest) == "object" and manifest.kind in ("CronJob", "Job"):
        context = context or k8s.context_of(manifest)
    if type(manifest) == "object" and manifest.kind == "CronJob":
        return _run(_instance_of(manifest, name), echo, timeout, manifest.metadata.namespace, context)
    if name:
        fail("name is for the Job of a CronJob: a manifest has its own", kind = "invalid")
    return _run(manifest, echo, timeout, namespace, context)

def _instance_of(cron, name):
    template = cron.spec.jobTemplate
    metadata = {
        "labels": template.metadata.labels,
        "annotations": {"cronjob.kubernetes.io/instantiate": "manual"} | template.metadata.annotations,
        "ownerReferences": [{"apiVersion": "batch/v1", "kind": "CronJob", "name": cron.metadata.name, "uid": cron.metadata.uid, "controller": True}],
    }
    metadata.update({"name": name} if name else {"generateName": cron.metadata.name + "-manual-"})
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": k8s.to_dict(template.spec)}

def _run(manifest, echo, timeout, namespace, context):
    if type(manifest) == "string":
        manifest = k8s.to_dict(manifest)
    if (k8s.dig(manifest, "apiVersion"), k8s.dig(manifest, "kind")) != ("batch/v1", "Job"):
        fail("want the manifest of one Job of batch/v1, or a CronJob", kind = "invalid")
    deadline = None if timeout == None else time.now() + duration(timeout)

    def time_left():
        return None if deadline == None else max(deadline - time.now(), duration("1s"))

    job = _create_or_join(manifest, namespace, context)
    skipped = k8s.skip_wait(job, until = "complete")
    if skipped:
        return skipped

    # The Job and its pods may be deleted as soon as it ends, so they are watched while the logs are still being printed.
    record = struct(failures = {}, pods = {})
    changes, _ = catch(pod.watch, job)
    ended, _, _ = parallel(lambda task: task(), [
        lambda: scope(_await_end, job, time_left, record, changes),
        lambda: _note_changes(changes, record),
        lambda: _echo(job, time_left) if echo else None,
    ], on_error = "cancel")
    if ended.error:
        _raise_unfinished(job, ended.error, timeout)
    _raise_if_failed(ended.job, record)
    return ended.job

def _name(job):
    return "job/" + job.metadata.name

def _create_or_join(manifest, namespace, context):
    job, err = catch(k8s.create, manifest, namespace = namespace, context = context)
    if not err:
        return job
    name = k8s.dig(manifest, "metadata", "name")
    if err.kind != "conflict" or not name:
        fail(err)
    job = k8s.get("jobs.batch", name, namespace = k8s.dig(manifest, "metadata", "namespace", default = namespace), context = context)
    if job.metadata.deletionTimestamp:
        fail("job/%s is being deleted: try again when it is gone" % name, kind = "conflict")

    # Only the server knows which defaults a manifest gets. It tells in a dry run, which needs a name that is free.
    twin = k8s.to_dict(manifest)
    twin["metadata"]["generateName"] = twin["metadata"].pop("name")[:40] + "-"
    has, wants = _work(job), _work(k8s.create(twin, dry_run = True, namespace = job.metadata.namespace, context = context))
    if job.metadata.generation > 1:  # its spec has been changed since it was created
        has = {path: value for path, value in has.items() if path in wants or not path.startswith(_OPEN_TO_A_QUEUE)}
    different = sorted([path for path in has | wants if has.get(path) != wants.get(path)])
    if different:
        fail("job/%s exists, with other images or commands, or other settings (%s): delete it, or choose another name" % (name, ", ".join(different[:5])), kind = "conflict")
    log.info("job/%s exists, so this joins it; to run it anew, delete it first" % name)
    return job

def _work(job):
    """Returns all that says what a Job does, by its path. How often it may fail, and how long it is kept, do not count."""
    spec = k8s.to_dict(job.spec)
    for label in _OWN_LABELS:
        k8s.dig(spec, "template", "metadata", "labels", default = {}).pop(label, None)

    # Tolerations have no order, and a gate only delays the work.
    pod_spec = k8s.dig(spec, "template", "spec", default = {})
    pod_spec["tolerations"] = {json.encode(toleration): True for toleration in pod_spec.get("tolerations", [])}
    pod_spec.pop("schedulingGates", None)
    values = {}

    def add(path, value):
        if type(value) in ("dict", "list"):
            for key, part in value.items() if type(value) == "dict" else enumerate(value):
                add("%s.%s" % (path, key), part)
        elif value != None:
            values[path] = value

    for field in ("template", "completions", "completionMode"):
        add(field, spec.get(field))
    return values

def _await_end(job, time_left, record, changes):
    """Returns the Job as it has ended, or the error. The pods' record is then complete, and their watch closed."""
    if changes:
        defer(changes.close)
    seen = []

    def has_ended(latest):
        seen.append(True)
        return _condition(latest, "Complete") or _condition(latest, "Failed")

    ended, err = (job, None) if has_ended(job) else catch(k8s.wait, job, until = has_ended, timeout = time_left())
    if err and err.kind == "failed" and len(seen) == 1:
        _, err = catch(fail, "the outcome of %s is unknown: it was deleted before it could be watched" % _name(job), kind = "lost")
    if ended and _condition(ended, "Failed"):
        _complete_record(job, record, changes)
    return struct(job = ended, error = err)

def _note_changes(changes, record):
    def read():
        for event in changes or []:
            _note_pod(event.status, record)
            record.pods[event.status.uid] = event.type != "DELETED"

    _ = catch(read)  # without it, the pods that are left may still give the code

def _complete_record(job, record, changes):
    pods, _ = catch(pod.list, job)
    listed = [p.uid for p in pods or []]

    # The watch may be a moment behind on the pods that are gone.
    for _ in range(40 if changes else 0):
        if (record.pods or listed) and not [uid for uid, exists in record.pods.items() if exists and uid not in listed]:
            break
        sleep("50ms")
    for p in pods or []:
        _note_pod(p, record)

def _note_pod(p, record):
    """Keeps the latest failures of the containers of each pod."""
    if p.terminating and p.uid in record.failures:
        return
    failures = []
    for c in p.containers:
        # A pod that is being deleted has had its containers killed, so only their runs before that count.
        is_current = c.state == "terminated" and not p.terminating
        code, reason = (c.exit_code, c.reason) if is_current else (c.last_exit_code, c.last_reason)
        if code and c.kind in ("init", "app") and c.exit_code != 0 and reason != "ContainerStatusUnknown":
            status = [s for s in p.object.status.initContainerStatuses + p.object.status.containerStatuses if s.name == c.name][0]
            ended = k8s.dig(status, "state" if is_current else "lastState", "terminated", "finishedAt", default = "")
            failures.append(struct(
                pod = p.name,
                container = c.name,
                code = code,
                detail = "" if reason in (None, "Error") else ": %s" % (p.problem if is_current else reason),
                order = (ended, p.object.metadata.creationTimestamp or ""),
                index = p.object.metadata.annotations.get("batch.kubernetes.io/job-completion-index"),
                conditions = [(each.type, each.status) for each in p.object.status.conditions],
            ))
    if failures:
        record.failures[p.uid] = failures
    elif p.phase == "Succeeded":
        record.failures.pop(p.uid, None)

def _follow(job, time_left):
    """Waits out an outage for five minutes, as following does by itself once it has begun."""
    give_up = time.now() + min(duration("5m"), time_left() or duration("5m"))
    while True:
        lines, err = catch(pod.follow, job, container = "*", timeout = time_left())
        if not err:
            return lines
        if err.kind != "unavailable" or time.now() >= give_up:
            fail(err)
        sleep("2s")

def _echo(job, time_left):
    """Prints the logs. Trouble with them says nothing of the Job, so it is only a warning."""

    def print_lines():
        lines = _follow(job, time_left)
        for line in lines:
            print(line.text)
        return lines.timed_out

    timed_out, err = catch(print_lines)
    if err or timed_out:
        log.warn("the logs of %s may not be whole: %s" % (_name(job), err.message if err else "the time ran out before their end"))

def _raise_unfinished(job, err, timeout):
    if err.kind != "timeout":
        fail(err)
    pods, _ = catch(pod.list, job)
    problems = ["%s: %s" % (p.name, p.problem) for p in pods or [] if p.problem]
    events, _ = catch(k8s.events, job)
    problems += [e.message for e in events or [] if e.type == "Warning" or e.reason == "Suspended"][-1:]
    if "could last be watched" in err.message or "it is being deleted" in err.message:
        fail("\n  ".join(["%s was not seen to end within %s: %s" % (_name(job), timeout, err.message)] + problems), kind = "timeout")
    fail("\n  ".join(["%s has not ended within %s, and goes on" % (_name(job), timeout)] + problems), kind = "timeout")

def _raise_if_failed(job, record):
    verdict = _condition(job, "Failed")
    if not verdict:
        return
    culprit = _culprit(job, verdict, sorted(record.failures.values(), key = lambda failures: failures[0].order))
    if not culprit:
        fail("%s has failed: %s" % (_name(job), verdict.message or verdict.reason), kind = "failed")
    message = "%s has failed: %s/%s exited with code %d%s" % (_name(job), culprit.pod, culprit.container, culprit.code, culprit.detail)
    if job.status.failedIndexes:
        message += "; its failed indexes are " + job.status.failedIndexes
    fail(message, kind = "exit", exit_code = culprit.code if culprit.code > 0 and culprit.code <= 255 else None)

def _culprit(job, verdict, pods):
    """Returns the failure that made a Job fail, or None. pods has the failures of each pod, in the order in which they ended."""
    if verdict.reason == "DeadlineExceeded":  # a container that the deadline has killed has no code of its own
        return None
    if verdict.reason == "PodFailurePolicy":
        return _named_in(verdict.message, [failure for failures in pods for failure in failures])
    counted = [failures[0] for failures in pods if not _is_ignored(job, failures)]
    if verdict.reason in ("FailedIndexes", "MaxFailedIndexesExceeded"):
        counted = [failure for failure in counted if _is_among(failure.index, job.status.failedIndexes or "")]
    elif job.spec.template.spec.restartPolicy == "Never" and job.spec.backoffLimit != None:
        counted = counted[:job.spec.backoffLimit + 1]  # any later one came when the Job was lost already
    return counted[-1] if counted else None

def _named_in(message, failures):
    """Returns the failure that has matched a rule of the podFailurePolicy, which only the controller's message tells."""
    by_code = re.match(r"Container (\S+) for pod \S+/(\S+) failed with exit code (-?\d+) ", message)
    if not by_code:
        named = [failure for failure in failures if "/%s has condition " % failure.pod in message]
        return named[0] if named else None
    container, pod_name, code = by_code.group(1), by_code.group(2), int(by_code.group(3))
    details = [failure.detail for failure in failures if (failure.pod, failure.container) == (pod_name, container)]
    return struct(pod = pod_name, container = container, code = code, detail = "".join(details))

def _is_ignored(job, failures):
    """Returns whether the first rule of the podFailurePolicy that a failed pod matches says to ignore it."""
    for rule in k8s.dig(job, "spec", "podFailurePolicy", "rules", default = []):
        codes = rule.onExitCodes
        matches = [
            codes.containerName in (None, failure.container) and (failure.code in codes["values"]) == (codes.operator == "In")
            for failure in (failures if codes else [])
        ] + [(pattern.type, pattern.status) in failures[0].conditions for pattern in rule.onPodConditions]
        if any(matches):
            return rule.action == "Ignore"
    return False

def _is_among(index, intervals):
    """intervals is such as "1,3-5"."""
    bounds = [interval.split("-") for interval in intervals.split(",") if interval]
    return index != None and any([int(each[0]) <= int(index) and int(index) <= int(each[-1]) for each in bounds])

def _condition(job, wanted):
    for condition in job.status.conditions:
        if condition.type == wanted and condition.status == "True":
            return condition
    return None
