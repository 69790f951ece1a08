"""Roll out an image, try each new pod with a command, and roll back if anything fails.

After a kill, --roll-back does that, and --resume goes on.

    kstar run deploy.star --target deploy/web --image web:2 --smoke-test 'wget -qO- localhost:8080/healthz'
"""

load("@std/rollout.star", "set_image", "undo", "wait")

def digest(workload):
    """Stands for the pod template, whose variables should not be copied into the lock."""
    return hash(json.encode(workload.spec.template))

def is_ours(workload, image):
    if remember("new template") != None:
        return digest(workload) == remember("new template")

    # The run was stopped before it heard what it had made.
    spec = workload.spec.template.spec
    return image.split("=")[-1] in [c.image for c in spec.initContainers + spec.containers]

def roll_back(workload, image, err):
    now = k8s.get(workload)
    if digest(now) == remember("old template"):  # the image was never set, and undo would go back too far
        return
    if not is_ours(now, image):
        log.warn("someone else has deployed meanwhile, and that is left as it is")
        return
    log.warn("rolling back", cause = err.cause)
    wait(undo(workload))

def main(target, image, smoke_test, container = None, timeout = "10m"):
    lock("deploy-" + k8s.get(target).metadata.name)
    before = k8s.get(target)
    remember("old template", digest(before))
    on_failure(lambda err: roll_back(before, image, err))
    changed = set_image(before, image, container = container)  # which is safe to repeat, and so needs no step
    remember("new template", digest(changed))
    after = wait(changed, timeout, fail_fast = True)
    pods = [p for p in pod.list(after) if p.ready]
    parallel(lambda p: pod.exec(p, smoke_test, container = container, read_only = True, echo = "prefix", timeout = "1m"), pods)
    wait(changed, timeout)  # a conflict if someone else has deployed during the tests
    print("%s runs %s in %d pods" % (target, image, len(pods)))
