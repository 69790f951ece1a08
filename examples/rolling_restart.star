"""Replace a workload's pods one at a time, and stop at the first new one that fails its health check.

    kstar run rolling_restart.star --target deploy/web --port 8080 --path /healthz
"""

load("@std/rollout.star", "wait")

# A pod that the node has evicted stays around, and will never be ready.
ALIVE = "status.phase!=Failed"

def check_health(p, port, path):
    forward = pod.forward(p, port)
    defer(forward.close)
    _, err = catch(retry, lambda: http.get(forward.url + path, timeout = "10s"))
    if err:
        fail("%s is not healthy, so no more pods are replaced: %s" % (p.name, err.message))

def main(target, port = 8080, path = "/healthz", timeout = "5m"):
    workload = wait(target, timeout)
    old = [p for p in pod.list(workload, fields = ALIVE) if not p.terminating]
    known = set([p.uid for p in old])
    for p in old:
        pod.evict(p, timeout = timeout)
        for new in pod.wait(selector = workload, fields = ALIVE, count = len(old), timeout = timeout):
            if new.uid not in known:
                known.add(new.uid)
                scope(check_health, new, port, path)
                print("%s has replaced %s, and is healthy" % (new.name, p.name))
