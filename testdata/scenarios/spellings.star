"""Whatever names a workload as a target names it as a selector too."""

load("lib.star", "deployment", "fails")

def test_each_spelling_of_a_workload_is_a_selector():
    k8s.create([deployment(name, "web") for name in ("web", "canary")])
    pod.wait(selector = "deploy/canary")
    [own] = pod.wait(selector = "deploy/web")
    for kind in ("deploy", "Deployment", "deployments.apps", "deployments.v1.apps", "deploy.apps"):
        assert.eq(pod.status(kind + "/web").name, own.name)
        assert.eq([p.name for p in pod.list(kind + "/web")], [own.name], kind)
    for kind in ("po", "Pod", "pods.v1."):
        fails("invalid", "is a name, not a label selector", pod.list, kind + "/" + own.name)
    assert.eq(pod.list("app.kubernetes.io/name"), [])
    assert.eq([p.metadata.name for p in k8s.delete("pods", selector = "deployments.v1.apps/web", wait = False)], [own.name])
