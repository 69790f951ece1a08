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
    else:
        fail("%s is not a pod, a workload or a Service" % target, kind = "invalid")
    exit(0 if ready else 1, explain(subject) if as_text else found)

def _has_its_ready_pods(workload, pods):
    if workload.kind == "Job" and [c for c in workload.status.conditions if (c.type, c.status) == ("Complete", "True")]:
        return True
    wanted = k8s.dig(workload, "spec", "replicas") or k8s.dig(workload, "status", "desiredNumberScheduled") or 1
    return len(pods) >= wanted and all([p.ready for p in pods])
