"""Roll out an image, try each new pod with a command, and roll back if anything fails.

    kstar run deploy.star --target deploy/web --image web:2 --smoke-test 'wget -qO- localhost:8080/healthz'
"""

load("@std/rollout.star", "set_image", "undo", "wait")

def roll_back(before, err):
    # If the template is as it was, the image was never set, and undo would go back one revision too far.
    if k8s.get(before).spec.template != before.spec.template:
        log.warn("rolling back", cause = err.cause)
        wait(undo(before))

def main(target, image, smoke_test, container = None, timeout = "10m"):
    before = k8s.get(target)
    on_failure(lambda err: roll_back(before, err))
    after = wait(set_image(before, image, container = container), timeout, fail_fast = True)
    pods = [p for p in pod.list(after) if p.ready]
    parallel(lambda p: pod.exec(p, smoke_test, container = container, read_only = True, echo = "prefix", timeout = "1m"), pods)
    print("%s runs %s in %d pods" % (target, image, len(pods)))
