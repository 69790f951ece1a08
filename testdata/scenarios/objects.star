"""Reading and writing objects of any kind."""

load("lib.star", "container", "fails")

def config(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": {"from": "objects"}}, "data": data}

def names():
    return [o.metadata.name for o in k8s.list("cm", "from=objects")]

def test_text_as_people_save_it():
    text = "\ufeff# nothing\n---\n" + yaml.encode(config("b")) + "---\n\n---\n" + yaml.encode({"apiVersion": "v1", "kind": "List", "items": [config("a")]})
    written = k8s.apply(text.replace("\n", "\r\n"))
    assert.eq(([o.metadata.name for o in written], names()), (["b", "a"], ["a", "b"]))
    assert.eq([type(k8s.apply(m)) for m in (config("a"), [config("a")], yaml.encode(config("a")), written[0])], ["object", "list", "list", "object"])
    for o in written:
        k8s.delete(o)
    assert.eq(k8s.apply(json.encode(config("a", k = "@")).replace("@", r"\ud83d\ude00"), dry_run = True)[0].data["k"], "\U0001F600")
    fails("invalid", "line 3, column 1", k8s.apply, "kind: a\nb: 1\nkind: c")
    fails("invalid", "holds no manifest", k8s.apply, "# empty\n")

def test_every_way_to_name_an_object():
    made = k8s.create(config("named", k = "v"))
    assert.eq([o.data for o in (k8s.get("cm", "named"), k8s.get("configmap/named"), k8s.get(made))], [{"k": "v"}] * 3)
    assert.eq(k8s.patch("cm", "named", {"data": {"a": "1"}}).data, {"k": "v", "a": "1"})
    assert.eq(k8s.patch("cm/named", {"data": {"k": None}}).data, {"a": "1"})
    assert.eq(k8s.patch(made, [{"op": "add", "path": "/data/b", "value": "2"}], type = "json").data, {"a": "1", "b": "2"})
    assert.eq(k8s.get("ns", cluster.namespace).metadata.name, k8s.current().namespace)
    assert.eq([k8s.delete("cm/named", missing_ok = True) for _ in range(2)], [True, False])
    fails("not_found", "named", k8s.delete, "cm/named")
    fails("not_found", "no kind", k8s.delete, "cmm/named", missing_ok = True)
    fails("invalid", "is not a name", k8s.get, "cm", "../secrets")
    fails("invalid", "empty", k8s.delete, "cm", "")

def test_an_unknown_field_writes_nothing():
    k8s.create(config("strict"))
    misspelt = dict(config("typo"), dta = {"a": "b"})
    fails("invalid", "dta", k8s.create, misspelt)
    fails("invalid", "nothing was written", k8s.apply, [config("first"), misspelt])
    fails("invalid", "dta", k8s.patch, "cm/strict", {"dta": {}})
    fails("invalid", "subresource", k8s.patch, "pod/bb", {"status": {"phase": "Failed"}})
    fails("invalid", "subresource", k8s.patch, "pod/bb", [{"op": "replace", "path": "/status/phase", "value": "Failed"}], type = "json")
    fails("invalid", "is for the namespace", k8s.apply, dict(config("x"), metadata = {"name": "x", "namespace": "other"}), namespace = cluster.namespace)
    fails("conflict", "already exists", k8s.create, config("strict"))
    assert.eq([write(config("dry"), dry_run = True).metadata.name for write in (k8s.apply, k8s.create)], ["dry", "dry"])
    assert.eq(names(), ["strict"])
    k8s.delete("cm/strict")

def test_apply_is_on_the_server():
    k8s.apply(config("shared", mine = "1", dropped = "1"))
    cluster.patch("v1/ConfigMap", "shared", {"data": {"theirs": "1"}})
    assert.eq(k8s.apply(config("shared", mine = "2")).data, {"mine": "2", "theirs": "1"})
    fails("conflict", "force=True", k8s.apply, config("shared", theirs = "2"))
    assert.eq(k8s.apply(config("shared", theirs = "2"), force = True).data, {"theirs": "2"})
    k8s.delete("cm/shared")

def test_a_returned_object_means_its_uid():
    old = k8s.create(config("twin"))
    k8s.delete(old)
    k8s.create(config("twin"))
    for write in (k8s.delete, k8s.apply, lambda o: k8s.patch(o, {"data": {"a": "b"}}), lambda o: k8s.patch(o, [], type = "json")):
        fails("not_found", "another has taken its name", write, old)
    assert.eq((k8s.delete(old, missing_ok = True), k8s.get("cm/twin").data), (False, {}))
    k8s.delete("cm/twin")

def test_a_deletion_says_what_holds_it():
    k8s.create(dict(config("held"), metadata = {"name": "held", "finalizers": ["example.com/hold"]}))
    fails("timeout", "example.com/hold", k8s.delete, "cm/held", timeout = "8s")
    parallel(lambda f: f(), [lambda: k8s.wait("cm/held", "deleted"), lambda: k8s.patch("cm/held", {"metadata": {"finalizers": None}})])
    fails("not_found", "held", k8s.get, "cm/held")

def test_scale():
    labels = {"app": "scaled"}
    made = k8s.apply({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "scaled"}, "spec": {
        "replicas": 0,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"schedulerName": "nobody", "containers": [container("main")]}},
    }})
    k8s.scale(made, 2)
    assert.eq(k8s.get(made).spec.replicas, 2)
    k8s.scale("deploy", "scaled", 0)
    assert.eq(k8s.get(made).spec.replicas, 0)
    fails("invalid", "scale", k8s.scale, "pod/bb", 2)
    fails("not_found", "nope", k8s.scale, "deploy/nope", 2)

def test_a_secret_reaches_a_command_and_nothing_else():
    manifest = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"password": "hunter2"}}
    k8s.apply(manifest)
    password = k8s.secret("db", "password")
    assert.eq(("%s %r" % (password, [password]), password.reveal()), ("<secret> [<secret>]", "hunter2"))
    assert.eq(pod.exec("bb", 'cat; printf " $P"', stdin = password, env = {"P": password}).stdout, "hunter2 hunter2")
    fails("not_found", "did you mean password?", k8s.secret, "db", "pasword")
    for write in [
        lambda: k8s.patch("secret/db", {"stringData": {"a": "hunter2"}, "nope": 1}),
        lambda: k8s.patch("secret/db", {"data": {"a": "hunter2!"}}),
        lambda: k8s.apply(dict(manifest, stringData = {"a": ["hunter2"]})),
        lambda: k8s.apply(dict(manifest, data = {"a": "hunter2!"})),
        lambda: k8s.create(dict(manifest, metadata = {"name": "new"}, stringData = "hunter2")),
    ]:
        message = assert.fails("invalid", write).message
        assert.false("hunter2" in message or "aHVudGVyMg" in message, message)
    assert.lacks(catch(k8s.patch, "secret/db", {"data": {"$patch": "x", "a": "aHVudGVyMg=="}})[1].message, "aHVudGVyMg")

def test_events_are_those_of_that_uid():
    about = k8s.create(config("noted"))
    k8s.create([
        {"apiVersion": "v1", "kind": "Event", "metadata": {"name": reason}, "reason": reason, "type": "Warning", "lastTimestamp": when, "involvedObject": {
            "kind": "ConfigMap",
            "name": "noted",
            "namespace": cluster.namespace,
            "uid": uid,
        }}
        for reason, when, uid in [("a", "2030-01-02T00:00:00Z", about.metadata.uid), ("b", "2030-01-01T00:00:00Z", about.metadata.uid), ("c", None, "other")]
    ])
    assert.eq([(e.reason, e.time.day, e.count) for e in k8s.events("cm/noted")], [("b", 1, 1), ("a", 2, 1)])
    k8s.delete(about)
    assert.eq(len(k8s.events(about)), 2)

def test_can_i():
    assert.true(k8s.can_i("create", "pods/exec"))
    fails("invalid", "create pods/exec", k8s.can_i, "exec", "pods")

def test_a_definition_and_its_object_in_one_call():
    group = cluster.namespace + ".example.org"
    definition, gadget = k8s.apply([
        {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "gadgets." + group}, "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": "Gadget", "plural": "gadgets"},
            "versions": [{"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}, "schema": {
                "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
            }}],
        }},
        {"apiVersion": group + "/v1", "kind": "Gadget", "metadata": {"name": "g"}, "spec": {"size": 1}},
    ])
    defer(k8s.delete, definition, wait = False)

    def report(generation):
        k8s.patch(gadget, {"status": {"observedGeneration": generation, "conditions": [{"type": "Ready", "status": "True"}]}}, subresource = "status")

    assert.eq(k8s.patch(gadget, {"spec": {"size": 2}}).metadata.generation, 2)
    report("1")
    fails("timeout", "has not reported on its latest spec", k8s.wait, gadget, "Ready", timeout = "8s")
    report("2")
    assert.eq(k8s.wait(gadget, "ready").spec.size, 2)
    assert.eq(k8s.wait("gadgets." + group, "g", lambda g: g.spec.size == 2).metadata.name, "g")
    fails("timeout", "Ready=True", k8s.wait, gadget, "Ready=False", timeout = "8s")

    k8s.delete(gadget)
    k8s.create({"apiVersion": group + "/v1", "kind": "Gadget", "metadata": {"name": "g"}})
    fails("not_found", "another has taken its name", report, "3")
