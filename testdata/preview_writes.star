"""Makes the writes that its steps name, and prints what each leaves. A preview and a real run must print the same."""

def pods(n, **spec):
    return {"metadata": {"labels": {"app": "a"}}, "spec": dict(
        spec,
        schedulerName = "nobody",
        containers = [{"name": "a", "image": "a:%d" % n, "env": [{"name": "V%d" % n, "value": "a"}]}],
    )}

MANIFESTS = [
    lambda n: {"apiVersion": "v1", "kind": "ConfigMap", "data": {"k%d" % n: "a", "shared": str(n)}},
    lambda n: {"apiVersion": "v1", "kind": "Service", "spec": {"ports": [{"port": 80 + n}]}},
    lambda n: {"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"selector": {"matchLabels": {"app": "a"}}, "template": pods(n)}},
    lambda n: {"apiVersion": "batch/v1", "kind": "Job", "spec": {"suspend": True, "backoffLimit": n, "template": pods(0, restartPolicy = "Never")}},
]

def label(n):
    return {"metadata": {"labels": {"l%d" % n: "a", "l%d" % ((n + 1) % 3): None}}}

WRITES = [
    lambda m, n: k8s.apply(m, force = True),
    lambda m, n: k8s.apply(m, force = True),
    lambda m, n: k8s.create(m),
    lambda m, n: k8s.patch(m["kind"], "a", label(n)),
    lambda m, n: k8s.patch(m["kind"], "a", [{"op": "add", "path": "/metadata/labels", "value": {"j": str(n)}}]),
    lambda m, n: k8s.scale("deploy", "a", n),
    lambda m, n: k8s.delete(m["kind"], "a"),
]

def state(kind):
    """Leaves out what the server picks, and what controllers write."""
    found, _ = catch(k8s.get, kind, "a")
    if not found:
        return None, None
    fields = k8s.to_dict(found)
    shown = json.encode([fields.get("data"), fields.get("spec"), found.metadata.labels, found.metadata.generation])
    shown = re.sub(r'"\d+\.\d+\.\d+\.\d+"', "address", shown.replace(found.metadata.uid or "no uid", "uid"))
    return shown, found.metadata.resourceVersion if kind == "ConfigMap" else None

def main(steps):
    for digits in steps.split("_"):
        kind, write, n = [int(digit) for digit in digits.elems()]
        manifest = dict(MANIFESTS[kind](n), metadata = {"name": "a"})
        _, version = state(manifest["kind"])
        _, err = catch(WRITES[write], manifest, n)
        shown, next_version = state(manifest["kind"])
        print("step", digits, err and err.kind, shown, version == next_version)
