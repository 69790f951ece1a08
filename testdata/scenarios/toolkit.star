"""Selecting, comparing and deleting in bulk, and the other small calls."""

load("lib.star", "config_map", "container", "custom", "definition", "deployment", "fails", "make_pod")

def settings(name = "settings", labels = {}, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": labels}, "data": data}

def changes(diff):
    return [line for line in diff.splitlines() if line[0] in "+-" and line[:3] not in ("+++", "---")]

def test_a_diff_is_what_an_apply_would_change():
    assert.contains(changes(k8s.diff(settings(a = "1"))), '+  a: "1"')
    k8s.apply(settings(a = "1", b = "2"))
    assert.eq(k8s.diff(settings(a = "1", b = "2")), "")
    assert.eq(changes(k8s.diff(settings(a = "3"))), ['-  a: "1"', '-  b: "2"', '+  a: "3"'])
    assert.eq(k8s.get("cm/settings").data, {"a": "1", "b": "2"})
    fails("invalid", "dta", k8s.diff, dict(settings(), dta = {}))

def test_a_diff_shows_the_removal_of_what_create_has_set():
    plain = deployment("web", "web", replicas = 0)
    richer = k8s.to_dict(plain)
    richer["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "A", "value": "1"}]
    k8s.create(richer)
    assert.eq(k8s.diff(richer), "")
    assert.eq([line.strip("- ") for line in changes(k8s.diff(plain))], ["env:", "name: A", 'value: "1"'])
    k8s.apply(plain)
    assert.eq(k8s.diff(plain), "")

def test_a_diff_masks_secrets():
    def secret(**values):
        return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": values}

    assert.contains(k8s.diff(secret(a = "hunter2")), "+  a: '***'")
    k8s.apply(secret(a = "hunter2", same = "hunter3", gone = "hunter4"))
    diff = k8s.diff(secret(a = "hunter5", same = "hunter3"))
    assert.eq(changes(diff), ["-  a: '*** (before)'", "-  gone: '***'", "+  a: '*** (after)'"])
    assert.eq(re.search("hunter|aHVudGV", diff), None)

def test_a_dry_run_of_a_bundle_checks_what_it_can():
    home = cluster.namespace + "-new"
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": home}}
    inside = dict(settings(), metadata = {"name": "settings", "namespace": home})
    bundle = [namespace, inside, definition("Trial"), custom("Trial", "first")]
    assert.eq([o.kind for o in k8s.apply(bundle, dry_run = True)], ["Namespace", "ConfigMap", "CustomResourceDefinition", "Trial"])
    assert.contains(k8s.diff(bundle), "+kind: Trial")
    fails("not_found", home, k8s.get, "namespace", home)

    misnamed = dict(inside, metadata = {"name": "Not_A_Name", "namespace": home})
    fails("invalid", "Not_A_Name", k8s.apply, [namespace, misnamed], dry_run = True)
    fails("invalid", "nothing was written", k8s.apply, [namespace, misnamed])
    fails("not_found", home, k8s.get, "namespace", home)
    later = dict(custom("Trial", "first"), apiVersion = cluster.namespace + ".example.org/v2")
    fails("invalid", "does not serve the version v2", k8s.apply, [definition("Trial"), later], dry_run = True)

def test_a_patch_can_be_a_dry_run():
    k8s.create(settings(a = "1"))
    assert.eq(k8s.patch("cm/settings", {"data": {"a": "2"}}, dry_run = True).data["a"], "2")
    assert.eq(k8s.get("cm/settings").data["a"], "1")

def test_a_selector_deletes_only_what_it_matches():
    for name, tier in [("a", "old"), ("b", "old"), ("c", "new")]:
        config_map(name, {"tier": tier})
    assert.eq([o.metadata.name for o in k8s.delete("cm", selector = "tier=old")], ["a", "b"])
    assert.eq(k8s.delete("cm", selector = "tier=old"), [])
    assert.eq([o.metadata.name for o in k8s.list("cm", "tier")], ["c"])
    fails("invalid", "would select everything", k8s.delete, "cm", selector = " " * 2)

def test_a_grace_period_takes_the_place_of_a_pods_own():
    for name in ("slow", "quick"):
        make_pod(name, {"app": name}, terminationGracePeriodSeconds = 3600, containers = [container("main", command = ["sh", "-c", "trap '' TERM; sleep 86400"])])
    pod.wait(selector = "app", until = "condition=Ready", count = 2)
    k8s.delete("pod/slow", grace = "20s", wait = False)
    assert.eq(k8s.get("pod/slow").metadata.deletionGracePeriodSeconds, 20)
    assert.eq(len(k8s.delete("pods", selector = "app=quick", grace = 0, timeout = "3m")), 1)
    assert.eq(pod.list("app=quick"), [])

def test_a_workloads_name_is_a_selector():
    k8s.create([deployment(name, "web", "echo I am %s; exec sleep 86400" % name) for name in ("web", "canary")])
    pod.wait(selector = "deploy/canary")
    names = [p.name for p in pod.wait(selector = "deploy/web")]
    assert.eq([p.name for p in pod.list("deployment.apps/web")], names)
    assert.eq(wait_until(lambda: [text for text in pod.logs(selector = "deploy/web").values() if text], every = "100ms"), ["I am web\n"])
    assert.eq(sorted(pod.logs(selector = "app=web")), [p.name for p in pod.list("app=web")])
    assert.eq(pod.logs(names[0], since = time.now() + duration("1h")), "")
    assert.eq(pod.logs(names[0], since = "2001-01-01T00:00:00Z"), "I am web\n")
    assert.eq(pod.logs(selector = "app=web", previous = True), {})
    fails("limit", "together", pod.logs, selector = "deploy/web", max_output = 3)
    fails("not_found", "absent", pod.list, "deploy/absent")

def test_a_kind_can_be_waited_for():
    kind = "gadgets." + cluster.namespace + ".example.org"
    fails("not_found", "has no kind", k8s.wait, kind, "a", "create")
    fails("timeout", "was not seen to serve", k8s.watch, kind, await_kind = True, timeout = "200ms")
    made = definition("Gadget")
    found, first, _ = parallel(lambda task: task(), [
        lambda: k8s.wait(kind, "a", "create", await_kind = True),
        lambda: [event.name for event in first_of(k8s.watch(kind, await_kind = True, timeout = "3m"))],
        lambda: k8s.create([made, custom("Gadget", "a")]),
    ])
    assert.eq((found.metadata.name, first), ("a", ["a"]))

def first_of(watch):
    for event in watch:
        return [event]
    return []

def test_conditions_are_written_as_for_kubectl():
    assert.eq(k8s.wait("pod/bb", "condition=Ready").metadata.name, "bb")
    assert.eq(pod.wait("bb", "condition=Initialized").name, "bb")
    fails("timeout", "Ready=False", k8s.wait, "pod/bb", "condition=Ready=False", timeout = "1s")
    assert.eq(k8s.wait("pod/bb", "jsonpath={.status.phase}=Running").metadata.name, "bb")

def test_any_path_can_be_read():
    config_map("seen", {"a": "b"})
    assert.eq(k8s.raw("/readyz"), "ok")
    listed = json.decode(k8s.raw("/api/v1/namespaces/%s/configmaps?labelSelector=a%%3Db" % cluster.namespace))
    assert.eq([item["metadata"]["name"] for item in listed["items"]], ["seen"])
    fails("not_found", "absent", k8s.raw, "/api/v1/namespaces/%s/configmaps/absent" % cluster.namespace)
    for path in ("version", "https://example.org/version", "//example.org/version", "/api/../version", "/api/v1/pods?watch=1"):
        assert.fails("invalid", k8s.raw, path)

def warn(name, about, reason, message, **fields):
    involved = dict(fields, kind = "Pod", namespace = cluster.namespace, name = about.name, uid = fields.get("uid", about.uid))
    stamp = (time.now() + duration("1m")).in_location("UTC").format("2006-01-02T15:04:05Z")
    cluster.create({"apiVersion": "v1", "kind": "Event", "metadata": {"name": name}, "involvedObject": involved, "type": "Warning", "reason": reason, "message": message, "lastTimestamp": stamp})

def test_a_problem_has_the_cause_that_only_an_event_holds():
    probe = {"httpGet": {"path": "/up?token=hunter2", "port": 80}}
    for name in ("one", "other"):
        make_pod(name, {"app": "probed"}, schedulerName = "nobody", containers = [container("main", readinessProbe = probe)])
        cluster.set_status(name, {"phase": "Running", "containerStatuses": [{"name": "main", "image": "a", "imageID": "", "ready": False, "restartCount": 0, "state": {"running": {}}}]})
    one = pod.status("one")
    warn("a", one, "Unhealthy", 'Readiness probe failed: Get "http://10.0.0.1:80/up?token=hunter2": refused', fieldPath = "spec.containers{main}")
    warn("b", one, "Unhealthy", "Readiness probe failed: of an earlier pod", fieldPath = "spec.containers{main}", uid = "another")
    problems = [p.problem.split("(GET /up on port 80)")[1] for p in pod.list("app=probed")]
    assert.eq(problems, [': Readiness probe failed: Get "http://10.0.0.1:80/up": refused', "; the pod's events say why it fails"])
    assert.contains(pod.status("one").problem, "refused")
    fails("timeout", "refused", pod.wait, "one", timeout = "1s")
    assert.eq([e.about for e in k8s.events(fields = "reason=Unhealthy")], ["pod/one", "pod/one"])
