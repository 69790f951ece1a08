"""Find out what is wrong with pods, and keep the evidence."""

_SELECT_PODS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", "Service")

_TROUBLES = [(name, "True") for name in ("ReplicaFailure", "Failed", "Suspended")] + [(name, "False") for name in ("Available", "Progressing", "Ready")]

def explain(target, *, namespace = None, context = None):
    """Returns a report on a pod, or on a workload or Service and each of its pods: its problem, containers and warnings, and
    the last lines of each container that is in trouble. What cannot be read is said in its place.

    For a node, as in `"node/node-1"`, it has the conditions, cordon, taints and warnings, and each of its pods that has a problem.
    """
    subject = _resolve(target, namespace, context)
    if (subject.apiVersion, subject.kind) == ("v1", "Node"):
        return _explain_node(subject)
    pods = _pods_of(subject)
    if _is_pod(subject):
        return _explain_pod(_with_cause(pods[0]), _warnings(subject))
    name = "%s/%s" % (subject.kind.lower(), subject.metadata.name)
    heading = "%s has %d pods" % (name, len(pods)) if _selects_pods(subject) else name + " has no selector of pods that kstar knows"
    warnings = _warnings_by_pod(subject) if pods else None
    reports = [_explain_pod(p, warnings(p.name)) for p in pods]
    return "\n\n".join(["\n".join([heading] + _troubles(subject) + _warnings(subject))] + reports)

def bundle(targets, folder, *, namespace = None, context = None):
    """Saves objects, the pods of those that are workloads or Services, and their events and logs, under `folder/NAMESPACE/KIND-NAME`.

    It returns what could not be read, each with `.path` and `.reason`, and also leaves that in `PATH.missing`.
    A Secret is `invalid`, and none is ever read for a pod. What a pod's spec, events or log hold is saved as it is.
    Objects of two contexts that would share a path are `invalid` too.
    """
    subjects, by_folder = {}, {}
    for target in targets:
        subject = _resolve(target, namespace, context)
        for each in [subject] + [p.object for p in _pods_of(subject)]:
            subjects[each.metadata.uid] = each
            by_folder.setdefault(_folder_of(each, folder), []).append(each)
    for path, sharing in by_folder.items():
        if len(set([k8s.context_of(each) for each in sharing])) > 1:
            fail("objects of two contexts would be saved in %s: give each context a folder of its own" % path, kind = "invalid")
    gaps = parallel(lambda subject: _save(subject, folder), subjects.values(), limit = 4)
    return [gap for some in gaps for gap in some]

def _resolve(target, namespace, context):
    if type(target) == "string":
        target = k8s.get(target if "/" in target else "pod/" + target, namespace = namespace, context = context)
    elif type(target) != "object":
        target = target.object  # as it was seen, for the pod may be gone by now
    if target.kind == "Secret":
        fail("secret/%s is never saved or shown" % target.metadata.name, kind = "invalid")
    return target

def _is_pod(subject):
    return (subject.apiVersion, subject.kind) == ("v1", "Pod")

def _selects_pods(subject):
    return subject.kind in _SELECT_PODS and bool(k8s.dig(subject, "spec", "selector"))

def _pods_of(subject):
    if _is_pod(subject):
        return [pod.status_of(subject)]
    return pod.list(subject) if _selects_pods(subject) else []

def _troubles(subject):
    """Returns a line for each condition that says that something is wrong. A pod that could not be created shows only there."""
    status = subject["status"] if "status" in subject else None
    conditions = status["conditions"] if type(status) == "object" and "conditions" in status else []
    return [
        _condition_line(c)
        for c in (conditions if type(conditions) == "list" else [])
        if type(c) == "object" and (c.type, c.status) in _TROUBLES
    ]

def _condition_line(c):
    return "  condition %s=%s: %s" % (c.type, c.status, c.message or c.reason or "no reason is given")

def _explain_node(node):
    name = node.metadata.name
    ready = [c.status for c in node.status.conditions if c.type == "Ready"]
    state = {"True": "is ready", "False": "is not ready"}.get(ready[0] if ready else None, "is not known to be ready")
    lines = ["node/%s %s" % (name, state)]

    # Ready is the one condition of a node that Kubernetes expects to be true.
    lines += [_condition_line(c) for c in node.status.conditions if c.status != ("True" if c.type == "Ready" else "False")]
    if node.spec.unschedulable:
        lines.append("  it is cordoned")
    lines += ["  taint %s%s:%s" % (t.key, "=" + t.value if t.value else "", t.effect) for t in node.spec.taints]
    lines += _warnings(node)

    pods, err = catch(pod.list, fields = "spec.nodeName=" + name, namespace = "*", context = k8s.context_of(node))
    if err:
        return "\n".join(lines + ["  its pods cannot be read: " + err.message])
    troubled = [p for p in pods if p.problem]
    lines.append("  it has %d pods, %d with a problem" % (len(pods), len(troubled)))
    return "\n\n".join(["\n".join(lines)] + parallel(lambda p: _explain_pod(p, _warnings(p.object)), troubled, limit = 8))

def _log(p, container, **options):
    """Returns a log of that very pod, where pod.logs would go on to one that has taken its name."""
    text = pod.logs(p, container = container.name, **options)
    if k8s.get(p).metadata.uid != p.uid:
        fail("pod %s is gone, and another has taken its name" % p.name, kind = "not_found")
    return text

def _with_cause(p):
    """Returns the Status of a pod with the cause that its events give, if the pod is still as it was seen."""
    fresh, _ = catch(pod.status, p) if p.problem else (None, None)
    return fresh if fresh and (fresh.uid, fresh.status) == (p.uid, p.status) else p

def _explain_pod(p, warnings):
    lines = ["%s/%s is %s on %s: %s" % (p.namespace, p.name, p.status, p.node or "no node", p.problem or "nothing is wrong")]
    for c in p.containers:
        lines.append("  container %s (%s) is %s, after %d restarts" % (c.name, c.image, c.reason or c.state, c.restarts))
        if c.exit_code or not c.ready and (c.state == "running" or c.restarts):
            tail, err = catch(_log, p, c, tail = 10)
            lines += ["    its log cannot be read: " + err.message] if err else ["    | " + line for line in tail.splitlines()]
    return "\n".join(lines + warnings)

def _warnings(subject):
    return _lines_of(*catch(k8s.events, subject))

def _warnings_by_pod(workload):
    """Returns a function that gives the warnings of one of a workload's pods. The requests do not grow with their number."""
    events, err = catch(k8s.events, workload, pods = True)
    by_pod = {}
    for e in events or []:
        by_pod.setdefault(e.about, []).append(e)
    return lambda name: _lines_of(by_pod.get("pod/" + name, []), err)

def _lines_of(events, err):
    if err:
        return ["  its events cannot be read: " + err.message]
    return ["  warning %s (%d times): %s" % (e.reason, e.count, e.redacted) for e in events if e.type == "Warning"]

def _folder_of(subject, folder):
    return "/".join([folder, subject.metadata.namespace or "_cluster", subject.kind.lower() + "-" + subject.metadata.name])

def _save(subject, folder):
    """Writes the files of one object, and returns the gaps in them."""
    readers = {
        "object.yaml": lambda: yaml.encode(subject),
        "events.yaml": lambda: yaml.encode([e.object for e in k8s.events(subject)]),
    }
    if _is_pod(subject):
        p = pod.status_of(subject)
        readers["summary.txt"] = lambda: _explain_pod(_with_cause(p), _warnings(subject)) + "\n"
        for c in p.containers:
            if c.state != "waiting":
                readers[c.name + ".log"] = _log_reader(p, c, previous = False)
            if c.restarts or c.last_exit_code != None:
                readers[c.name + ".previous.log"] = _log_reader(p, c, previous = True)

    gaps = []
    for name, read in readers.items():
        path = _folder_of(subject, folder) + "/" + name
        content, err = catch(read)
        if err:
            gaps.append(struct(path = path, reason = err.message))
            fs.write(path + ".missing", err.message + "\n")
        else:
            fs.write(path, content)
    return gaps

def _log_reader(p, container, previous):
    return lambda: _log(p, container, previous = previous, timestamps = True)
