"""Roll out an image, try each new pod with a command, and roll back if anything fails.

    kstar run deploy.star --target deploy/web --image web:2 --smoke-test 'wget -qO- localhost:8080/healthz'
"""

load("@std/rollout.star", "set_image", "undo", "wait")

def roll_back(before, changes, err):
    now = k8s.get(before)
    if any([k8s.template_replaced(change, now) for change in changes]):
        log.warn("someone else has deployed meanwhile, and that is left as it is")
    elif now.spec.template != before.spec.template:  # or the image was never set, and undo would go back too far
        log.warn("rolling back", cause = err.cause)
        wait(undo(before))

def main(target, image, smoke_test, container = None, timeout = "10m"):
    before, changes = k8s.get(target), []
    on_failure(lambda err: roll_back(before, changes, err))
    changes.append(set_image(before, image, container = container))
    after = wait(changes[0], timeout, fail_fast = True)
    pods = [p for p in pod.list(after) if p.ready]
    parallel(lambda p: pod.exec(p, smoke_test, container = container, read_only = True, echo = "prefix", timeout = "1m"), pods)
    wait(changes[0], timeout)  # a conflict if someone else has deployed during the tests
    print("%s runs %s in %d pods" % (target, image, len(pods)))
