def drain(min_available, answer = True):
    sim.add("""
{apiVersion: v1, kind: Node, metadata: {name: node-1}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-2}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: %d, selector: {matchLabels: {app: web}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: web}]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {containers: [{name: main, image: agent}]}
""" % min_available)
    sim.answer(answer)
    sim.after_failure(lambda: not k8s.get("node/node-1").spec.unschedulable)
    run = sim.run("drain.star", node = "node-1", namespace = "ops")
    return run.exit_code, k8s.get("node/node-1").spec.unschedulable, [p.node for p in pod.list("app=web")]

def test_the_pods_move():
    assert.eq(drain(min_available = 1), (0, True, ["node-2", "node-2"]))

def test_a_budget_with_no_room_keeps_them_and_the_node():
    assert.eq(drain(min_available = 2), (124, False, ["node-1", "node-1"]))

def test_no_means_no():
    assert.eq(drain(min_available = 1, answer = False), (1, False, ["node-1", "node-1"]))
