"""Run a command in every ready pod that matches, and say how it went in each.

kstar exits with 0 only if the command is known to have succeeded in all of them.
A pod that is not ready, or whose connection broke, is listed with the reason.

    kstar run run_everywhere.star --selector app=web --command 'df -h /'
"""

def main(selector, command, container = None, limit = 8, timeout = "1m"):
    pods = pod.list(selector)
    if not pods:
        fail("no pod matches", selector, kind = "not_found")

    def run(p):
        if not p.ready:
            return {"pod": p.name, "outcome": "skipped", "detail": p.problem or p.status}
        result, err = catch(pod.exec, p, command, container = container, timeout = timeout)
        if err:
            return {"pod": p.name, "outcome": err.kind, "detail": err.message}
        return {"pod": p.name, "outcome": "ok", "detail": result.lines[-1] if result.lines else None}

    rows = parallel(run, pods, limit = limit)
    exit(0 if all([row["outcome"] == "ok" for row in rows]) else 1, rows)
