"""Calls one function of @std as a careful runbook would, so that kstar test --faults can explore it."""

load("@std/job.star", run_job = "run")
load("@std/node.star", "cordon", "drain", "uncordon")
load("@std/rollout.star", "restart", "set_image", "undo", "wait")
load("@std/triage.star", "bundle", "explain")

def main(action, argument):
    if action == "job":
        retry(lambda: run_job(argument, timeout = "10m"))
    elif action == "rollout":
        wait(retry(lambda: restart(argument)))
    elif action == "undo":
        changed = wait(retry(lambda: set_image(argument, "web:2")), fail_fast = True)
        wait(retry(lambda: undo(changed)), fail_fast = True)
    elif action == "prune":
        return [p.metadata.name for p in retry(lambda: k8s.delete("pods", selector = argument))]
    elif action == "maintain":
        defer(retry, lambda: uncordon(argument), attempts = 7, on = ["unavailable", "lost"])
        cordon(argument)
        return [p.name for p in drain(argument)]
    elif action == "explain":
        return explain(argument)
    elif action == "bundle":
        exit(1 if bundle(["deploy/web"], argument) else 0)
    return None
