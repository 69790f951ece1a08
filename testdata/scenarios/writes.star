"""What a write stores is what it was given."""

load("lib.star", "custom", "definition", "deployment", "fails")

def config(name, **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}

def secret(name, **fields):
    return dict({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}, **fields)

def test_apply_follows_create():
    k8s.create(config("created", a = "1", b = "2"))
    assert.eq(k8s.apply(config("created", a = "9")).data, {"a": "9"})
    k8s.create(config("locked", a = "1", b = "2"))
    copy = dict(k8s.to_dict(k8s.get("cm/locked")), data = {"a": "2"})
    assert.eq(k8s.apply(copy).data, {"a": "2"})
    stale = fails("conflict", "has been modified", k8s.apply, dict(copy, data = {"a": "3"}))
    assert.contains(stale.hint, "take metadata.resourceVersion out")
    copy["metadata"].pop("resourceVersion")
    assert.eq(k8s.apply(dict(copy, data = {"a": "3"})).data, {"a": "3"})

def test_apply_overrides_its_own_patch_and_keeps_the_rest_of_it():
    k8s.apply(config("patched", a = "1"))
    k8s.patch("cm/patched", {"data": {"a": "2", "b": "2", "c": "2"}})
    assert.eq(k8s.apply(config("patched", a = "1", b = "2")).data, {"a": "1", "b": "2", "c": "2"})
    assert.eq(k8s.apply(config("patched", a = "1")).data, {"a": "1", "c": "2"})

def test_apply_overrides_its_own_scale():
    manifest = deployment("scaled", "scaled", replicas = 0)
    k8s.scale(k8s.apply(manifest), 1)
    assert.eq(k8s.apply(manifest).spec.replicas, 0)

def test_a_refused_apply_changes_nothing():
    created = k8s.create(config("kept", a = "1"))
    fails("invalid", "dta", k8s.apply, dict(config("kept"), dta = {}))
    assert.eq(k8s.get(created), created)

def test_a_key_that_leaves_string_data_leaves_the_secret():
    k8s.apply(secret("keys", stringData = {"old": "1", "keep": "2"}))
    assert.eq(k8s.apply(secret("keys", stringData = {"new": "1", "keep": "2"})).data, {"keep": "Mg==", "new": "MQ=="})
    cluster.patch("v1/Secret", "keys", {"data": {"keep": "Mw=="}})
    assert.eq(k8s.apply(secret("keys", stringData = {"keep": "4"})).data, {"keep": "NA=="})

def test_binary_values_are_exact_or_refused():
    binary = base64.decode("/u3+7Q==", binary = True)
    assert.eq(k8s.create(secret("binary", data = {"k": binary})).data, {"k": "/u3+7Q=="})
    assert.eq(k8s.patch("secret/binary", [{"op": "add", "path": "/data/l", "value": b"hi"}], type = "json").data["l"], "aGk=")
    for value, part in [(b"hello", "was given bytes"), (base64.decode("/u3+7Q=="), "is not UTF-8")]:
        fails("invalid", part, k8s.apply, secret("binary", stringData = {"k": value}))
        fails("invalid", part, k8s.create, config("binary", k = value))
        fails("invalid", part, k8s.patch, "secret/binary", {"metadata": {"annotations": {"k": value}}})
        fails("invalid", part, k8s.patch, "secret/binary", [{"op": "add", "path": "/stringData", "value": {"k": value}}], type = "json")
        fails("invalid", part, pod.debug, "bb", ["true"], spec = {"workingDir": value})
    assert.eq(k8s.get("secret/binary").data["k"], "/u3+7Q==")

def test_characters_that_yaml_treats_apart():
    text = "a\u0085b\x7fc\u009fd\ufeffe\uffff\u2028\x00\U0001F600"
    assert.eq(k8s.apply(config("odd", k = text)).data["k"], text)

def test_yes_and_no_are_booleans_except_in_text():
    stored = k8s.apply("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: words, labels: {on: off}}\nimmutable: yes\ndata: {no: no}")[0]
    assert.eq((stored.immutable, stored.data, stored.metadata.labels), (True, {"no": "no"}, {"on": "off"}))
    assert.eq(yaml.decode("a: no"), {"a": "no"})

    fields = {"mode": {"type": "string"}, "modes": {"type": "array", "items": {"type": "string"}}, "debug": {"type": "boolean"}}
    schema = {"type": "object", "properties": {"spec": {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "properties": fields}}}
    text = yaml.encode(custom("Switch", "s")) + "spec: {mode: on, modes: [Off], debug: no, free: {tls: off, quoted: 'off'}}\n"
    want = {"mode": "on", "modes": ["Off"], "debug": False, "free": {"tls": False, "quoted": "off"}}
    assert.eq(k8s.to_dict(k8s.apply(yaml.encode(definition("Switch", schema)) + "---\n" + text)[1].spec), want)
    assert.eq(k8s.to_dict(k8s.apply(text)[0].spec), want)

def test_a_copy_is_another_object():
    original = k8s.create(config("original", k = "v"))
    other = cluster.namespace + "-copy"
    k8s.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": other}})
    defer(k8s.delete, "ns", other, wait = False)
    defer(k8s.delete, "cm/original", namespace = other, missing_ok = True)
    copy = k8s.to_dict(original)
    copy["metadata"]["namespace"] = other
    for manifest in ([copy], [copy], yaml.encode(copy)):
        assert.eq([(o.metadata.namespace, o.data) for o in k8s.apply(manifest)], [(other, {"k": "v"})])

    edited = k8s.to_dict(original)
    k8s.delete(original)
    k8s.create(config("original"))
    fails("not_found", "another has taken its name", k8s.apply, edited)

def test_an_object_that_is_being_deleted_is_not_ready():
    held = custom("Held", "h", status = {"conditions": [{"type": "Ready", "status": "True"}]})
    held["metadata"]["finalizers"] = ["example.org/hold"]
    held = k8s.apply([definition("Held"), held])[1]
    defer(k8s.patch, held, {"metadata": {"finalizers": None}})
    k8s.delete(held, wait = False)
    fails("failed", "it is being deleted", k8s.wait, held, "Ready")
    fails("timeout", "it is being deleted", k8s.wait, "helds." + cluster.namespace + ".example.org", "h", "Ready", timeout = "8s")
    assert.eq(k8s.wait(held, lambda o: o.metadata.deletionTimestamp).metadata.name, "h")

def test_the_generation_of_a_condition_counts_before_that_of_the_status():
    made = k8s.apply([definition("Release"), custom("Release", "r", spec = {})])[1]
    k8s.patch(made, {"spec": {"version": 2}})
    status = {"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "False", "observedGeneration": 99}]}
    _, err = catch(k8s.patch, made, {"status": status}, subresource = "status")
    if err:  # it has no such subresource
        cluster.patch(made.apiVersion + "/Release", "r", {"status": status})
    assert.eq([k8s.wait(made, until, timeout = "1m").spec.version for until in ("Ready=False", lambda o: o.status.conditions)], [2, 2])

def test_a_formatted_secret_is_not_sent():
    k8s.apply(secret("formatted", stringData = {"pw": "correct-horse"}))
    password = k8s.secret("formatted", "pw")
    assert.eq(type(password), "secret")
    print(password)
    log.info("got", password, field = password)
    assert.eq(pod.exec("bb", ["cat"], stdin = "<secret>1</secret>").stdout, "<secret>1</secret>")

    for text in ("p=%s" % password, "p={}".format(password), password + str(password)):
        fails("invalid", "join it with +", pod.exec, "bb", ["cat"], stdin = text)
        fails("invalid", "join it with +", pod.start, "bb", "true", id = "x", env = {"P": text})
        fails("invalid", "join it with +", pod.write, "bb", "/tmp/p", text)
    text = "p=%s" % password
    fails("invalid", "join it with +", pod.exec, "bb", ["echo", text])
    fails("invalid", "join it with +", k8s.apply, yaml.encode(config("formatted", p = text)))
    fails("invalid", "join it with +", k8s.patch, "secret/formatted", {"data": {"url": base64.encode(text)}})
    assert.eq(pod.exec("bb", ["cat"], stdin = "p=" + password).stdout, "p=correct-horse")

def test_an_error_shows_no_secret():
    stored = k8s.apply(secret("leaky", stringData = {"pw": "two\nlines " + "x" * 500, "user": "postgres"}))
    password = k8s.secret("leaky", "pw")
    for resumable in (False, True):
        err = assert.fails("exit", pod.exec, "bb", 'echo "bad password $P" >&2; exit 1', env = {"P": password}, resumable = resumable)
        assert.true(err.message.endswith("bad password <secret>"), err.message)
        assert.contains(err.result.stderr, password.reveal())
    assert.eq([value in assert.fails("script", fail, "got", stored).message for value in stored.data.values()], [False, False])
    fails("not_found", "postgres-0", pod.status, "postgres-0")

def test_a_path_is_not_for_a_shell():
    for path in ("~/t", "~root/t", "$HOME/t", "-"):
        fails("invalid", "no shell reads this path", pod.write, "bb", path, "x")
        fails("invalid", "no shell reads this path", fs.write, path, "x")
        fails("invalid", "no shell reads this path", pod.download, "bb", "/tmp", path)
