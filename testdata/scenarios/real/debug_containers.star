"""What only a real kubelet and real admission show of debug containers."""

load("../lib.star", "container", "fails", "make_pod", "wait_for")

def test_the_other_containers_of_a_copy_have_time_to_stop():
    flushes = container("writer", command = ["sh", "-c", "trap 'sleep 4; echo flushed; exit' TERM; echo up; sleep 600 & wait"])
    make_pod("app", containers = [container("main"), flushes], terminationGracePeriodSeconds = 30)
    session = pod.debug_session("app", copy = True)
    wait_for(session.pod, lambda p: all([c.ready for c in p.containers]))
    lines = pod.follow(session.pod, container = "writer", timeout = "1m")
    for line in lines:
        if line.text == "flushed":
            break
        session.close()
    assert.eq(line.text, "flushed")
    k8s.delete("pod/app", grace = 0, wait = False)

def test_a_copy_has_the_label_files_of_the_original():
    volume = {"name": "info", "downwardAPI": {"items": [{"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}}]}}
    main = container("main", volumeMounts = [{"name": "info", "mountPath": "/info"}])
    make_pod("app", labels = {"team": "blue", "app": "shop"}, containers = [main], volumes = [volume])
    wait_for("app", lambda p: p.ready)
    assert.eq(pod.debug("app", ["cat", "/info/labels"], copy = True).stdout, pod.exec("app", ["cat", "/info/labels"]).stdout)

def test_pod_security_names_what_it_needs():
    security = {
        "runAsUser": 1234,
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    k8s.patch("namespace", cluster.namespace, {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}})
    make_pod("app", containers = [container("main", securityContext = security)])
    wait_for("app", lambda p: p.ready)
    fails("forbidden", 'profile="restricted", user=', pod.debug, "app", ["true"])
    fails("forbidden", 'profile="restricted", user=', pod.debug_session, "app", copy = True, image = cluster.image)
    assert.eq(pod.debug("app", ["id", "-u"], profile = "restricted").stdout, "1234\n")
    assert.eq(pod.debug("app", ["id", "-u"], profile = "restricted", user = 7).stdout, "7\n")
