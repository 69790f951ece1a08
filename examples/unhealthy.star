"""List the pods that cannot serve or have failed, with the reason for each.

kstar exits with 1 if there are any, so this also serves as a check.

    kstar run unhealthy.star --namespace '*' --older-than 5m
"""

def main(selector = None, namespace = None, older_than = "0s"):
    pods = pod.list(selector, namespace = namespace)
    unhealthy = [p for p in pods if p.problem and p.age >= duration(older_than)]
    log.info("%d of %d pods are unhealthy" % (len(unhealthy), len(pods)))
    exit(1 if unhealthy else 0, unhealthy)
