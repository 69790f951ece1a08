"""What an apply removes and leaves of an object that has a history, and what a create makes of a copy."""

load("@std/rollout.star", "undo")
load("lib.star", "container", "custom", "definition", "deployment", "fails", "job")

def config(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}

def release(kind, helper, variable):
    manifest = dict(deployment("web", "web", replicas = 0), kind = kind)
    manifest["spec"]["template"]["spec"]["containers"] = [container("main", env = [{"name": variable, "value": "1"}]), container(helper)]
    return manifest

def settled(workload):
    return k8s.wait(workload, until = lambda latest: True, timeout = "2m")

def contents(workload):
    return [(c.name, [e.name for e in c.env]) for c in workload.spec.template.spec.containers]

def test_what_an_undo_has_brought_back_goes_with_the_next_apply():
    for kind in ("Deployment", "StatefulSet"):
        settled(k8s.apply(release(kind, "old", "OLD")))
        undone = undo(settled(k8s.apply(release(kind, "new", "NEW"))))
        assert.eq(contents(undone), [("main", ["OLD"]), ("old", [])])
        assert.contains(k8s.diff(release(kind, "new", "NEW")), "-        name: old\n")
        assert.eq(contents(k8s.apply(release(kind, "new", "NEW"))), [("main", ["NEW"]), ("new", [])])

def test_a_part_leaves_what_an_undo_has_brought_back():
    cluster.create(release("Deployment", "old", "OLD"))
    settled("deploy/web")
    cluster.patch("apps/v1/Deployment", "web", {"spec": {"template": release("Deployment", "new", "NEW")["spec"]["template"]}})
    before = contents(undo("deploy/web"))
    part = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "labels": {"team": "blue"}}}
    assert.eq(contents(k8s.apply(part)), before)

def test_a_strategy_sheds_the_defaults_of_another():
    k8s.apply(deployment("web", "web", replicas = 0))
    recreated = deployment("web", "web", replicas = 0, strategy = {"type": "Recreate"})
    assert.contains(k8s.diff(recreated), "+    type: Recreate")
    assert.eq(k8s.to_dict(k8s.apply(recreated).spec.strategy), {"type": "Recreate"})

    k8s.apply(dict(deployment("db", "db", replicas = 0), kind = "StatefulSet"))
    manual = dict(deployment("db", "db", replicas = 0, updateStrategy = {"type": "OnDelete"}), kind = "StatefulSet")
    assert.eq(k8s.to_dict(k8s.apply(manual).spec.updateStrategy), {"type": "OnDelete"})

def test_a_service_account_that_leaves_the_manifest_leaves_the_workload():
    manifest = deployment("web", "web", replicas = 0)
    manifest["spec"]["template"]["spec"]["serviceAccountName"] = "admin"
    k8s.apply(manifest)
    plain = deployment("web", "web", replicas = 0)
    assert.contains(k8s.diff(plain), "-      serviceAccountName: admin")
    assert.false(k8s.apply(plain).spec.template.spec.serviceAccountName)

def test_a_service_sheds_its_node_ports_as_it_gains_a_port():
    def service(ports, **spec):
        return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": dict(spec, ports = [{"name": "p%d" % port, "port": port} for port in ports])}

    for inner in ({}, {"type": "ClusterIP"}):
        k8s.create(service([80], type = "NodePort"))
        assert.false(any([port.nodePort for port in k8s.apply(service([80, 81], **inner)).spec.ports]))
        k8s.delete("svc/web")

def test_a_repeat_is_named():
    for field, items, key in [
        ("env", [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}], '[name="A"]'),
        ("ports", [{"containerPort": 80, "name": "a"}, {"containerPort": 80, "name": "b"}], '[containerPort=80,protocol="TCP"]'),
    ]:
        manifest = deployment(field, field, replicas = 0)
        manifest["spec"]["template"]["spec"]["containers"][0][field] = items
        where = 'cannot take a repeated entry: .spec.template.spec.containers[name="main"].%s has %s more than once' % (field, key)
        fails("invalid", where, k8s.apply, manifest)
        k8s.create(manifest)
        fails("invalid", where, k8s.diff, manifest)
        items.pop(0)
        assert.eq(len(getattr(k8s.apply(manifest).spec.template.spec.containers[0], field)), 1)

def test_each_manager_has_its_own_part():
    k8s.create(config("shared", base = "1"))
    k8s.apply(config("shared", a = "1", dropped = "1"), manager = "a")
    k8s.apply(config("shared", b = "1"), manager = "b")
    assert.eq(k8s.diff(config("shared", b = "1"), manager = "b"), "")
    assert.eq(k8s.apply(config("shared", a = "2"), manager = "a").data, {"base": "1", "a": "2", "b": "1"})
    fails("conflict", "force=True", k8s.apply, config("shared", b = "2"), manager = "a")
    fails("conflict", "force=True", k8s.apply, config("shared", b = "2"))
    fails("invalid", "give one of them", k8s.apply, config("shared"), manager = "a", take_over = True)
    fails("invalid", "kstar's own", k8s.diff, config("shared"), manager = "kstar")
    fails("invalid", "the name is empty", k8s.apply, config("shared"), manager = "")

def test_a_copy_can_be_created_once_its_original_is_gone():
    for manifest in (config("copied", a = "1"), deployment("copied", "copied", replicas = 0), job("copied", "true", suspend = True)):
        original = k8s.create(manifest)
        fails("conflict", "already exists", k8s.create, original)
        for copy in (original, k8s.to_dict(original), yaml.encode(original)):
            k8s.delete(original.kind, "copied")
            k8s.create(copy)
            assert.ne(k8s.get(original.kind, "copied").metadata.uid, original.metadata.uid)
    assert.eq(k8s.get("cm/copied").data, {"a": "1"})

def test_a_diff_shows_no_copy_of_a_secret():
    def secret(token, **metadata):
        return {"apiVersion": "v1", "kind": "Secret", "metadata": dict(metadata, name = "db"), "stringData": {"token": token}}

    copies = {
        "manifest": json.encode(secret("an-older-token")),
        "encoded": base64.encode(json.encode(secret("an-older-token"))),
        "url": "https://me:the-old-token@db",
        "base64": base64.encode("the-old-token"),
    }
    cluster.create(secret("the-old-token", annotations = copies))
    diff = k8s.diff(secret("the-new-token", annotations = {"next": "the-new-token", "c-owner": "team-blue", "f": "1", "s": "1"}))
    assert.contains(diff, "c-owner: team-blue")
    for name in list(copies) + ["next"]:
        assert.contains(diff, name + ": '***'")

def test_a_diff_of_any_kind_hides_the_secrets_of_the_run():
    k8s.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"old": "the-old-token", "new": "the-new-token"}})
    old, new = [k8s.secret("db", key).reveal() for key in ("old", "new")]
    k8s.apply(deployment("web", "web", "login " + old, replicas = 0))
    diff = k8s.diff([deployment("web", "web", "login " + new, replicas = 0), config("new", token = new)])
    assert.lacks(diff, "-token")
    for part in ("login <secret> (before)", "login <secret> (after)", "token: <secret>"):
        assert.contains(diff, part)

def test_a_map_of_a_custom_resource_can_be_emptied():
    def holding(**properties):
        return {"type": "object", "properties": properties}

    text = {"type": "string"}
    schema = holding(spec = holding(version = text, sync = holding(prune = text)))
    k8s.apply([definition("Release", schema), custom("Release", "r", spec = {"version": "1", "sync": {"prune": "all"}})])
    for spec in ({"version": "2", "sync": {}}, {}):
        assert.eq(k8s.to_dict(k8s.apply(custom("Release", "r", spec = spec), dry_run = True))["spec"], spec)
        assert.eq(k8s.to_dict(k8s.apply(custom("Release", "r", spec = spec)))["spec"], spec)
    k8s.apply(custom("Release", "r", spec = {"version": "3", "sync": {"prune": "all"}}))
    assert.false(k8s.dig(k8s.apply(custom("Release", "r", spec = {"version": "4", "sync": None})), "spec", "sync", "prune"))

def test_the_refusal_of_a_secret_keeps_its_cause():
    manifest = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"token": "the-token"}}
    k8s.apply(manifest)
    fails("invalid", "field is immutable", k8s.apply, dict(manifest, type = "example.org/other"))
