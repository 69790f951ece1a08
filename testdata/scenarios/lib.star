"""What the scenarios share. Each file runs in a namespace with the pods bb and bare."""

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
