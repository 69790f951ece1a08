"""Which pod a workload, a Status or a session means."""

load("@std/rollout.star", "restart", "wait")
load("lib.star", "container", "deployment", "fails", "make_pod", "take")

def names(pods):
    return [p.name for p in pods]

def test_a_workload_means_its_own_pods():
    staging = wait(k8s.apply(deployment("staging", "shop", "hostname; exec sleep 86400")))
    own = names(pod.list("app=shop"))
    changes = pod.watch(staging, initial = False, timeout = "3m")
    wait(k8s.apply(deployment("staging-eu", "shop", "hostname; exec sleep 86400")))
    make_pod("stray", {"app": "shop"}, schedulerName = "nobody")

    assert.eq([pod.exec("deploy/staging", ["hostname"]).pod, pod.status(staging).name, pod.logs("deploy/staging").strip()], own * 3)
    assert.eq([names(pod.list(staging)), names(pod.wait(selector = staging)), [o.metadata.name for o in k8s.list("pods", staging)]], [own] * 3)
    assert.eq(pod.list(staging, fields = "status.phase=Pending"), [])
    assert.eq([line.pod for line in take(pod.follow(selector = staging, timeout = "3m"), 1)], own)
    k8s.patch("pod", own[0], {"metadata": {"annotations": {"seen": "yes"}}})
    assert.eq([event.name for event in take(changes, 1)], own)

def test_a_pod_with_no_controller_counts_until_the_workload_has_one():
    make_pod("by-hand", {"app": "manual"})
    pod.wait("by-hand")
    manual = k8s.apply(deployment("manual", "manual", replicas = 0))
    assert.eq(pod.status("deploy/manual").name, "by-hand")
    changes = pod.watch(manual, initial = False, timeout = "3m")
    k8s.scale(manual, 1)
    assert.eq([(event.type, event.name == "by-hand") for event in take(changes, 2)], [("UNMATCHED", True), ("ADDED", False)])

def test_a_service_means_the_pods_of_any_workload():
    wait(k8s.apply(deployment("served", "served")))
    k8s.apply({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "served"}, "spec": {"selector": {"app": "served"}, "ports": [{"port": 80}]}})
    assert.eq(pod.status("svc/served").name, pod.status("deploy/served").name)

def test_a_write_does_not_reach_a_successor():
    make_pod("twin")
    old = pod.wait("twin")
    by_name, by_status = pod.session("twin"), pod.session(old)
    k8s.delete(old)
    make_pod("twin")
    pod.wait("twin")
    fs.write(cluster.folder + "/f", "x")
    for target in (old, by_status):
        fails("not_found", "another has taken its name", pod.write, target, "/tmp/f", "x")
        fails("not_found", "another has taken its name", pod.upload, target, cluster.folder + "/f", "/tmp/f")
    fails("not_found", "no file", pod.read, "twin", "/tmp/f")

    pod.write(by_name, "/tmp/f", "new")
    assert.eq(pod.exec(by_name, ["cat", "/tmp/f"]).stdout, "new")

def test_a_restart_does_not_reach_a_successor():
    old = k8s.create(deployment("again", "again", replicas = 0))
    k8s.delete(old)
    k8s.create(deployment("again", "again", replicas = 0))
    fails("not_found", "another has taken its name", restart, old)
