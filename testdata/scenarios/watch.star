load("lib.star", "config_map", "fails", "make_pod", "take")

def label(name, **labels):
    cluster.patch("v1/ConfigMap", name, {"metadata": {"labels": labels}})

def summary(events):
    return [(e.type, e.name) for e in events]

def test_the_four_types():
    config_map("before", {"set": "four"})
    w = k8s.watch("cm", "set=four", timeout = "2m")
    config_map("a", {"set": "four"})
    cluster.patch("v1/ConfigMap", "a", {"data": {"k": "v"}})
    label("a", set = "other")
    label("a", set = "four")
    cluster.delete("v1/ConfigMap", "a")
    events = take(w, 6)
    assert.eq([e.type for e in events], ["ADDED", "ADDED", "MODIFIED", "UNMATCHED", "ADDED", "DELETED"])
    assert.eq([e.initial for e in events], [True] + [False] * 5)
    assert.eq([e.resynced for e in events], [False] * 6)
    modified, unmatched = events[2:4]
    assert.eq((modified.old.data, modified.object.data, events[1].old), ({}, {"k": "v"}, None))
    assert.eq((unmatched.old.metadata.labels, unmatched.object.metadata.labels), ({"set": "four"}, {"set": "other"}))
    assert.eq((unmatched.kind, unmatched.namespace, unmatched.status), ("ConfigMap", cluster.namespace, None))
    assert.eq((events[0].object.kind, events[0].object.apiVersion), ("ConfigMap", "v1"))

def test_one_change_right_after_another():
    for name in ("unlabelled", "replaced", "held"):
        config_map(name, {"set": "quick"}, finalizers = ["example.com/hold"] if name == "held" else [])
    w = k8s.watch("configmaps", "set=quick", initial = False, timeout = "2m")
    label("unlabelled", set = None)
    cluster.delete("v1/ConfigMap", "unlabelled")
    cluster.delete("v1/ConfigMap", "replaced")
    config_map("replaced")
    cluster.delete("v1/ConfigMap", "held")
    label("held", set = None)
    cluster.patch("v1/ConfigMap", "held", {"metadata": {"finalizers": None}})
    assert.eq(summary(take(w, 4)), [("UNMATCHED", "unlabelled"), ("DELETED", "replaced"), ("MODIFIED", "held"), ("UNMATCHED", "held")])

def test_leaving_a_field_selector():
    make_pod("pending", schedulerName = "nobody")
    w = pod.watch(name = "pending", fields = "status.phase=Pending", timeout = "2m")
    cluster.set_status("pending", {"phase": "Failed"})
    events = take(w, 2)
    assert.eq([(e.type, e.status.phase) for e in events], [("ADDED", "Pending"), ("UNMATCHED", "Failed")])

def test_a_timeout_ends_the_loop_after_what_had_arrived():
    w = pod.watch("app=bb", timeout = "8s")
    sleep("9s")
    assert.eq(w.timed_out, False)
    assert.eq(summary(w), [("ADDED", "bb")])
    assert.eq(w.timed_out, True)

def test_close_ends_the_loop():
    w = pod.watch("app=bb")
    for _ in w:
        w.close()
    assert.eq((list(w), w.timed_out), ([], False))

def test_a_watch_outlives_the_thread_that_made_it():
    w = parallel(lambda _: k8s.watch("ConfigMap", "set=thread", timeout = "2m"), [0])[0]
    config_map("later", {"set": "thread"})
    assert.eq(summary(take(w, 1)), [("ADDED", "later")])

def test_merge():
    w = k8s.merge(k8s.watch("cm", "set=merge", timeout = "2m"), pod.watch("app=bb"), k8s.watch("ns", name = cluster.namespace))
    config_map("merged", {"set": "merge"})
    assert.eq(sorted([e.kind for e in take(w, 3)]), ["ConfigMap", "Namespace", "Pod"])

def test_a_watch_that_cannot_start_raises_at_the_call():
    fails("not_found", "did you mean configmap?", k8s.watch, "confgmap")
    fails("invalid", "label selector", pod.watch, "a b")

def test_custom_resources_and_the_end_of_their_definition():
    group = cluster.namespace + ".example.com"
    cluster.create({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "widgets." + group}, "spec": {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": {
            "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
        }}],
    }})
    w = None
    for _ in range(600):
        w, _ = catch(k8s.watch, "widgets." + group, "set=crd", timeout = "2m")
        if w:
            break
        sleep(0.1)
    for name in ("kept", "unlabelled"):
        cluster.create({"apiVersion": group + "/v1", "kind": "Widget", "metadata": {"name": name, "labels": {"set": "crd"}}, "spec": {"items": [{"from": 1}]}})
    cluster.patch(group + "/v1/Widget", "unlabelled", {"metadata": {"labels": None}})
    events = take(w, 3)
    assert.eq(summary(events), [("ADDED", "kept"), ("ADDED", "unlabelled"), ("UNMATCHED", "unlabelled")])
    widget = events[2].object
    assert.eq((widget.spec.items[0]["from"], widget.spec.nope, widget.status, widget.metadata.labels), (1, None, None, {}))

    cluster.delete("apiextensions.k8s.io/v1/CustomResourceDefinition", "widgets." + group)
    assert.eq(summary(take(w, 1)), [("DELETED", "kept")])
    fails("not_found", "no longer serves widgets", list, w)
