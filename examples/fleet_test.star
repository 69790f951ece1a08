CONTEXTS = ["canary", "eu", "us", "asia"]

WEB = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: "web:1"}]}
"""

def set_up():
    sim.add(WEB)
    sim.program("check")

def fleet(contexts = CONTEXTS):
    for context in contexts:
        k8s.within(set_up, context = context)
    sim.always(lambda: "web:2" not in images()[1:] or images()[0] == "web:2")  # no cluster is ahead of the canary

def roll(contexts = CONTEXTS):
    return sim.run("fleet.star", contexts = contexts, target = "deploy/web", image = "web:2", smoke_test = "check")

def images():
    return [k8s.get("deploy/web", context = context).spec.template.spec.containers[0].image for context in k8s_contexts()]

def k8s_contexts():
    return [context for context in CONTEXTS if context in k8s.contexts()]

def test_each_cluster_gets_the_image():
    fleet()
    assert.eq((roll().exit_code, images()), (0, ["web:2"] * 4))
    assert.eq([[c.text for c in k8s.within(sim.commands, context = context)] for context in CONTEXTS], [["check"]] * 4)

def test_a_canary_that_fails_keeps_the_image_from_the_rest():
    fleet()
    k8s.within(lambda: sim.fail_pull("web:2"), context = "canary")
    run = roll()
    assert.contains(run.error.message, 'context "canary": deployment/web has not rolled out')
    assert.eq(images(), ["web:1"] * 4)

def test_a_failure_lets_its_batch_finish_and_stops_the_next():
    fleet()
    k8s.within(lambda: sim.program("check", exit_code = 3), context = "eu")
    run = roll()
    assert.contains(run.error.message, 'context "eu": ')
    assert.eq((run.exit_code, images()), (3, ["web:2", "web:1", "web:2", "web:1"]))

def test_a_misspelt_context_changes_nothing():
    fleet()
    assert.eq((roll(["canary", "ue"]).error.kind, images()), ("not_found", ["web:1"] * 4))
