"""Writes that need the real server's admission and validation."""

load("../lib.star", "container", "custom", "definition", "deployment", "fails")

def named(api_version, kind, name, **fields):
    return dict({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}, **fields)

def unscheduled(name, **spec):
    return named("v1", "Pod", name, spec = dict(spec, schedulerName = "nobody", containers = [container("main")]))

def test_a_list_may_bring_what_its_later_objects_need():
    k8s.apply([named("v1", "ServiceAccount", "runner"), unscheduled("with-account", serviceAccountName = "runner")])
    priority = named("scheduling.k8s.io/v1", "PriorityClass", cluster.namespace, value = 1)
    defer(k8s.delete, "priorityclass", cluster.namespace, missing_ok = True)
    k8s.create([priority, unscheduled("with-priority", priorityClassName = cluster.namespace)])

def test_a_definition_may_gain_a_field_that_the_same_list_uses():
    def release(*fields):
        schema = {"type": "object", "properties": {"spec": {"type": "object", "properties": {name: {"type": "integer"} for name in fields}}}}
        return [definition("Growing", schema), custom("Growing", "g", spec = {name: 1 for name in fields})]

    k8s.apply(release("a"))
    assert.eq(k8s.apply(release("a", "b"))[1].spec.b, 1)
    fails("invalid", "nothing was written", k8s.apply, [named("v1", "ConfigMap", "early"), release("a", "b")[0], release("c")[1]])

def test_what_no_earlier_object_explains_writes_nothing():
    fails("forbidden", "nothing was written", k8s.apply, [named("v1", "ServiceAccount", "other"), unscheduled("other", serviceAccountName = "absent")])
    fails("not_found", "other", k8s.get, "sa/other")

def test_apply_may_change_the_kind_of_a_probe_that_create_has_set():
    def probed(**probe):
        manifest = deployment("probed", "probed", replicas = 0)
        manifest["spec"]["template"]["spec"]["containers"][0]["readinessProbe"] = probe
        return manifest

    k8s.create(probed(httpGet = {"port": 80}))
    applied = k8s.apply([named("v1", "ConfigMap", "beside"), probed(tcpSocket = {"port": 80})])[1]
    assert.eq((applied.spec.template.spec.containers[0].readinessProbe.httpGet, applied.metadata.generation), (None, 2))
