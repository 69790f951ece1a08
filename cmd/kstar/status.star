"""The command "kstar status"."""

load("@std/triage.star", "explain")

def table(selector, scope):
    pods = pod.list(selector or None, namespace = scope or None)
    if selector and not pods:
        fail("no pod matches " + selector, kind = "not_found")
    if not pods:
        log.info("there are no pods")
    return pods

def report(target, as_text, workloads):
    subject = k8s.get(target if "/" in target else "pod/" + target)
    if subject.kind == "Pod":
        found = pod.status_of(subject)
        ready = found.ready
    elif subject.kind in workloads:
        found = pod.list(subject)
        ready = _has_its_ready_pods(subject, [p for p in found if not p.terminating and p.phase not in ("Succeeded", "Failed")])
    elif (subject.apiVersion, subject.kind) == ("v1", "Node"):
        # The report does without the pods if they cannot be read.
        found = None if as_text else pod.list(fields = "spec.nodeName=" + subject.metadata.name, namespace = "*")
        ready = _has_condition(subject, "Ready")
    else:
        fail("%s is not a pod, a workload, a Service or a node" % target, kind = "invalid")
    exit(0 if ready else 1, explain(subject) if as_text else found)

def _has_condition(subject, name):
    return any([(c.type, c.status) == (name, "True") for c in subject.status.conditions])

def _has_its_ready_pods(workload, pods):
    if workload.kind == "Job" and _has_condition(workload, "Complete"):
        return True
    wanted = k8s.dig(workload, "spec", "replicas") or k8s.dig(workload, "status", "desiredNumberScheduled") or 1
    return len(pods) >= wanted and all([p.ready for p in pods])
