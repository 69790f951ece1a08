"""What the scenarios share. Each test has a namespace, with the pods bb and bare if it or a helper in its file names them."""

def fails(kind, part, fn, *args, **kwargs):
    """Checks that fn fails with an error of a kind whose message or hint has part, and returns it."""
    err = assert.fails(kind, fn, *args, **kwargs)
    assert.contains("%s\n%s" % (err.message, err.hint), part)
    return err

def config_map(name, labels = {}, **metadata):
    cluster.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": dict(name = name, labels = labels, **metadata)})

def make_pod(name, labels = {}, metadata = {}, **spec):
    spec = dict({"containers": [container("main")], "terminationGracePeriodSeconds": 0}, **spec)
    cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": dict(metadata, name = name, labels = labels), "spec": spec})

def container(name, **fields):
    return dict({"name": name, "image": cluster.image, "command": ["sleep", "86400"]}, **fields)

def wait_for(name, condition):
    """Returns the first status of a pod that satisfies condition."""
    last = None
    for event in pod.watch(name = name, timeout = "3m"):
        last = event.status
        if condition(last):
            return last
    fail("gave up waiting for", name, "which is", last)

def take(watch, count):
    """Returns the next events of a watch."""
    events = []
    for event in watch:
        events.append(event)
        if len(events) == count:
            return events
    fail("got", events, "want", count, "events")

def deployment(name, app, script = "exec sleep 86400", grace = 1, **spec):
    template = {"metadata": {"labels": {"app": app}}, "spec": {"terminationGracePeriodSeconds": grace, "containers": [container("main", command = ["sh", "-c", script])]}}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": dict(spec, selector = {"matchLabels": {"app": app}}, template = template)}

def job(name, script, restart = "Never", env = {}, template = {}, **spec):
    main = container("main", command = ["sh", "-c", script], env = [{"name": k, "value": v} for k, v in env.items()])
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": dict(spec, template = {"spec": dict(template, restartPolicy = restart, containers = [main])})}

def definition(kind, schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}):
    """Returns a CustomResourceDefinition in a group of this namespace's own, and has it deleted at the end."""
    group, plural = cluster.namespace + ".example.org", kind.lower() + "s"
    defer(k8s.delete, "customresourcedefinitions", plural + "." + group, wait = False, missing_ok = True)
    return {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": plural + "." + group}, "spec": {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}],
    }}

def custom(kind, name, **fields):
    return dict({"apiVersion": cluster.namespace + ".example.org/v1", "kind": kind, "metadata": {"name": name}}, **fields)
