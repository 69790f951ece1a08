"""k8s.wait with a selector, and for a JSONPath."""

load("lib.star", "config_map", "container", "deployment", "fails", "job", "make_pod")

def together(*functions):
    return parallel(lambda f: f(), functions)

def names(objects):
    return [o.metadata.name for o in objects]

def labelled(manifest, **labels):
    manifest["metadata"]["labels"] = labels
    return manifest

def test_a_selector_waits_for_a_first_match_and_for_all():
    step = "jsonpath={.data.step}=2"
    fails("timeout", "0 configmaps match, and at least 1 must", k8s.wait, "cm", selector = "set=a", until = step, timeout = "5s")
    found, _ = together(lambda: k8s.wait("cm", selector = "set=a", until = "create"), lambda: config_map("one", {"set": "a"}))
    assert.eq(names(found), ["one"])
    config_map("two", {"set": "a"})
    config_map("other", {"set": "b"})
    k8s.patch("cm/one", {"data": {"step": "2"}})
    fails("timeout", "1 of 2 configmaps meets it; two has no {.data.step}", k8s.wait, "cm", selector = "set=a", until = step, timeout = "5s")
    found, _ = together(lambda: k8s.wait("cm", selector = "set=a", until = step), lambda: k8s.patch("cm/two", {"data": {"step": "2"}}))
    assert.eq(names(found), ["one", "two"])
    assert.eq(names(k8s.wait("cm", fields = "metadata.name=other", until = lambda o: o.metadata.labels["set"] == "b")), ["other"])
    assert.eq(together(lambda: k8s.wait("cm", selector = "set=a", until = "deleted"), lambda: k8s.delete("cm", selector = "set=a"))[0], [])

def test_one_failed_job_fails_the_set():
    k8s.create(labelled(job("good", "true", backoffLimit = 0), batch = "a"))
    assert.eq(names(k8s.wait("jobs", selector = "batch=a", until = "Complete")), ["good"])
    k8s.create(labelled(job("bad", "false", backoffLimit = 0), batch = "a"))
    err = fails("failed", "job bad will never be Complete", k8s.wait, "jobs", selector = "batch=a", until = "Complete")
    assert.contains(err.message, "exited with code 1")
    fails("failed", "job bad will never have {.status.succeeded}=1", k8s.wait, "job/bad", "jsonpath={.status.succeeded}=1")

def test_a_job_that_leaves_the_set_is_no_success():
    for name in ("first", "second"):
        k8s.create(labelled(job(name, "true", suspend = True), batch = "a"))
    seen = []

    def is_first(latest):
        seen.append(latest.metadata.name)
        return latest.metadata.name == "first"

    def delete():
        wait_until(lambda: "second" in seen)
        k8s.delete("job/second")

    together(lambda: fails("failed", "job second was deleted before it was seen to finish", k8s.wait, "jobs", selector = "batch=a", until = is_first), delete)

def test_an_object_that_is_being_deleted_is_no_match():
    make_pod("old", {"app": "a"}, {"finalizers": ["example.org/hold"]}, schedulerName = "nobody")
    defer(k8s.patch, "pod/old", {"metadata": {"finalizers": None}})
    pending = "jsonpath={.status.phase}=Pending"
    assert.eq(names(k8s.wait("pods", selector = "app=a", until = pending)), ["old"])
    k8s.delete("pod/old", wait = False)
    fails("timeout", "0 pods match", k8s.wait, "pods", selector = "app=a", until = pending, timeout = "5s")
    assert.eq(names(k8s.wait("pods", selector = "app=a", until = "jsonpath={.metadata.deletionTimestamp}")), ["old"])

def test_a_jsonpath_is_taken_as_by_kubectl():
    k8s.create(deployment("web", "web", replicas = 0, revisionHistoryLimit = 1000000000))
    for path in [
        "{.spec.replicas}=0",
        "spec.replicas='0'",
        "{spec.selector}",
        "{.spec.revisionHistoryLimit}=1000000000",
        '{.spec.template.spec.containers[?(@.name=="main")].command[0]}=sh',
        '{.spec.template.spec.containers[?(@.name!="side")].name}=main',
    ]:
        assert.eq(k8s.wait("deploy/web", "jsonpath=" + path).metadata.name, "web")
    for path, problem in {
        "{.spec.replicas": "one JSONPath",
        "{.spec[}": "does not parse",
        "": "one JSONPath",
        "{.spec.replicas}=": "followed by a value",
        "{.spec.replicas}==0": "followed by a value",
        "{.spec.selector}=a": "an object or a list",
        "{.spec.template.spec.containers[0].command[*]}=sh": "matches 3 values",
    }.items():
        fails("invalid", problem, k8s.wait, "deploy/web", "jsonpath=" + path)
    together(
        lambda: fails("timeout", "it has {.spec.replicas}=0", k8s.wait, "deploy/web", "jsonpath={.spec.replicas}=1", timeout = "5s"),
        lambda: fails("timeout", "it has no", k8s.wait, "deploy/web", "jsonpath={.spec.template.spec.containers[1].name}", timeout = "5s"),
    )

def test_an_error_shows_nothing_of_a_secret():
    k8s.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"k": "aGlkZGVu"}})
    assert.true("aGlkZGVu" not in fails("timeout", "it has {.data.k}", k8s.wait, "secret/s", "jsonpath={.data.k}=x", timeout = "5s").message)
    assert.true("map[" not in fails("invalid", "does not fit", k8s.wait, "secret/s", "jsonpath={.data[?(@.k)]}").message)

def test_a_phase_that_can_no_longer_come_fails_at_once():
    make_pod("bad", restartPolicy = "Never", containers = [container("main", command = ["sh", "-c", "exit 3"])])
    succeeded = "jsonpath={.status.phase}=Succeeded"
    fails("failed", "exited with code 3", k8s.wait, "pod/bad", succeeded)
    fails("failed", "restartPolicy is Always", k8s.wait, "pod/bb", succeeded)
