"""Save the state, events and logs of every unhealthy pod of a namespace, before they are gone.

kstar exits with 1 if anything could not be read. The rest is saved even so.

    kstar run incident_bundle.star --namespace shop --folder incident-1234
"""

load("@std/triage.star", "bundle")

def main(folder, namespace = None):
    unhealthy = [p for p in pod.list(namespace = namespace) if p.problem]
    gaps = bundle(unhealthy, folder)
    for gap in gaps:
        log.warn("%s is missing: %s" % (gap.path, gap.reason))
    log.info("saved %d unhealthy pods in %s" % (len(unhealthy), folder))
    exit(1 if gaps else 0, [{"pod": p.name, "problem": p.problem} for p in unhealthy])
