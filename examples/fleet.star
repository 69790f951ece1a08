"""Roll an image over several clusters: the first alone, as a canary, and then the rest in batches.

At the first failure no further cluster is begun, and the one that has failed gets its earlier images back.
The same command line goes on from there, as a cluster that has the image already is only tested.

    kstar run fleet.star --contexts canary --contexts eu --contexts us --target deploy/web --image web:2 --smoke-test 'wget -qO- localhost:8080/healthz'
"""

load("@std/rollout.star", "set_image", "wait")

def images_of(workload):
    spec = workload.spec.template.spec
    return {c.name: c.image for c in spec.initContainers + spec.containers}

def deploy(target, image, smoke_test, timeout):
    """Works in whichever cluster k8s.within has chosen."""
    before = k8s.get(target)
    on_failure(lambda _: wait(set_image(before, images_of(before)), timeout))
    after = wait(set_image(before, image), timeout, fail_fast = True)
    for p in pod.list(after):
        if p.ready:
            pod.exec(p, smoke_test, read_only = True, timeout = "1m")
    print("%s: %s runs %s" % (k8s.current().context, target, image))

def main(target, image, smoke_test, contexts = [], batch = 2, timeout = "10m"):
    if not contexts or len(set(contexts)) < len(contexts) or batch < 1:
        fail("want one or more different --contexts, and a --batch of 1 or more", kind = "invalid")

    # A slip in the last name must not show only after the others have been changed.
    for context in contexts:
        k8s.get(target, context = context)

    def deploy_in(context):
        k8s.within(lambda: scope(deploy, target, image, smoke_test, timeout), context = context)

    deploy_in(contexts[0])
    for first in range(1, len(contexts), batch):
        parallel(deploy_in, contexts[first:first + batch])
