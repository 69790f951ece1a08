"""pod.wait and pod.evict."""

load("lib.star", "container", "fails", "make_pod")

def together(*functions):
    return parallel(lambda f: f(), functions)

def once(name, code):
    make_pod(name, restartPolicy = "Never", containers = [container("main", command = ["sh", "-c", "exit %d" % code])])

def test_a_pod_that_does_not_exist_yet():
    assert.true(together(lambda: pod.wait("later"), lambda: make_pod("later"))[0].ready)
    assert.eq([pod.wait("pod/later", until).name for until in ("running", lambda p: p.ready)], ["later"] * 2)
    fails("timeout", "it does not exist", pod.wait, "never", timeout = "8s")
    assert.eq(pod.wait("never", "deleted"), None)

def test_what_can_no_longer_happen_fails_at_once():
    once("good", 0)
    once("bad", 3)
    good = pod.wait("good", "succeeded")
    assert.eq(pod.wait("bad", "finished").phase, "Failed")
    fails("failed", "will never be ready: it is Completed", pod.wait, good, "ready")
    fails("failed", "exited with code 3", pod.wait, "bad", "succeeded")
    fails("failed", "has finished", k8s.wait, "pod/bad", "Ready")
    fails("failed", "restartPolicy is Always", pod.wait, "bb", "succeeded")

def test_a_status_means_its_uid_and_a_name_its_successor():
    make_pod("twin")
    first = pod.wait("twin")
    k8s.delete(first)
    make_pod("twin")
    fails("failed", "has been deleted", pod.wait, first)
    assert.eq(pod.wait(first, "deleted"), None)
    assert.ne(pod.wait("twin").uid, first.uid)

def test_a_selector_needs_enough_pods_and_all_of_them():
    make_pod("set-0", {"app": "set"})
    pod.wait("set-0")
    fails("timeout", "1 pod matches, and at least 2 must", pod.wait, selector = "app=set", count = 2, timeout = "8s")
    make_pod("set-1", {"app": "set"}, schedulerName = "nobody")
    fails("timeout", "set-1 is Pending: ", pod.wait, selector = "app=set", timeout = "8s")
    k8s.delete("pod/set-1")
    make_pod("set-2", {"app": "set"})
    assert.eq([p.name for p in pod.wait(selector = {"app": "set"}, count = 2)], ["set-0", "set-2"])
    assert.eq(together(lambda: pod.wait(selector = "app=set", until = "deleted"), lambda: [k8s.delete("pod", n) for n in ("set-0", "set-2")])[0], [])

def test_the_error_of_a_function_ends_the_wait():
    assert.eq(fails("conflict", "mine", pod.wait, "bb", lambda p: fail("mine", kind = "conflict")).message, "mine")
    assert.eq(pod.wait("bb", lambda p: pod.exec(p, ["true"]).ok).name, "bb")
    fails("invalid", "did you mean ready?", pod.wait, "bb", "redy")
    fails("invalid", "not the name of one pod", pod.wait, "deploy/web")

def test_an_eviction_waits_for_its_budget():
    make_pod("guarded-0", {"app": "guarded"})
    pod.wait("guarded-0")
    k8s.create({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "guarded"}, "spec": {
        "minAvailable": 1,
        "selector": {"matchLabels": {"app": "guarded"}},
    }})
    fails("timeout", "needs 1 healthy pods and has 1", pod.evict, "guarded-0", timeout = "10s")
    together(lambda: pod.evict("guarded-0"), lambda: make_pod("guarded-1", {"app": "guarded"}))
    assert.eq([(p.name, p.ready) for p in pod.list("app=guarded")], [("guarded-1", True)])
    fails("not_found", "guarded-0", pod.evict, "guarded-0")
