"""Empty a node for maintenance, no faster than its pods' disruption budgets allow.

If that fails, or is interrupted, the node is put back into service, unless it was out of it before.
After a kill, --roll-back does that, and --resume goes on.

    kstar run --yes drain.star --node node-1 --timeout 15m
"""

load("@std/node.star", "drain", "uncordon")

def ask(node):
    if not confirm("Drain %s?" % node):
        exit(1)

def main(node, force = False, delete_local_data = False, timeout = "10m"):
    found = k8s.get("node", node)
    lock("drain-" + found.metadata.name, namespace = "default")  # the same lock, whatever the caller's namespace
    step("ask", ask, node)  # so that a roll-back does not ask again

    # A second attempt would take the first one's cordon for someone else's.
    was_cordoned = remember("was cordoned", k8s.get(found).spec.unschedulable)

    def put_back(_):
        uncordon(node)
        log.warn("%s takes pods again" % node)

    if not was_cordoned:
        on_failure(put_back)
    evicted = drain(node, force = force, delete_local_data = delete_local_data, timeout = timeout)
    print("%s is cordoned, and %d pods have left it" % (node, len(evicted)))
