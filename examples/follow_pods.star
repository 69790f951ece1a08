"""Print a line whenever a pod joins or leaves a selector, or its state changes.

A pod that only lost its label is told apart from one that was deleted.

    kstar run follow_pods.star --selector app=web --timeout 10m
"""

def main(selector, timeout = None):
    shown = {}
    for event in pod.watch(selector, timeout = timeout):
        p = event.status
        if event.type == "DELETED":
            line = "was deleted"
        elif event.type == "UNMATCHED":
            line = "no longer matches, and was not deleted: its labels are %s" % p.labels
        else:
            line = "is %s (%d/%d ready)" % (p.status, p.ready_count, p.container_count)
            if p.problem:
                line += ": " + p.problem

        if line != shown.get(p.uid):
            print(time.now().format("15:04:05"), p.name, line)
        shown[p.uid] = line
        if event.type in ("DELETED", "UNMATCHED"):
            shown.pop(p.uid)
