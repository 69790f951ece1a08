def deploy(image, **args):
    sim.add("""
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: "web:1"}]}
""")
    sim.after_failure(lambda: image_now() != "web:2")
    return sim.run("deploy.star", target = "deploy/web", image = image, **args)

def image_now():
    return k8s.get("deploy/web").spec.template.spec.containers[0].image

def running():
    return [p.containers[0].image for p in pod.list() if p.ready]

def test_a_good_image_stays():
    run = deploy("web:2", smoke_test = "true")
    assert.eq((run.exit_code, running()), (0, ["web:2", "web:2"]))

def test_an_image_that_cannot_be_pulled_is_taken_back_at_once():
    sim.fail_pull("web:2")
    began = time.now()
    run = deploy("web:2", smoke_test = "true")
    assert.contains(run.error.message, "cannot get its image")
    assert.eq((run.exit_code, running(), time.now() - began < duration("1m")), (1, ["web:1", "web:1"], True))

def test_a_failed_smoke_test_is_taken_back():
    run = deploy("web:2", smoke_test = "echo broken; exit 3")
    assert.contains(run.stdout, "web-2: broken\n")
    assert.eq((run.exit_code, running()), (3, ["web:1", "web:1"]))

def test_the_same_image_is_not_taken_back():
    run = deploy("web:1", smoke_test = "false")
    assert.eq((run.exit_code, "rolling back" in run.stderr), (1, False))

def someone_else_deploys(after):
    sim.patch("deploy/web", {"spec": {"template": {"spec": {"containers": [{"name": "main", "image": "web:3"}]}}}}, after = after)

def test_someone_elses_deploy_during_the_rollout_is_left_alone():
    someone_else_deploys("100ms")
    run = deploy("web:2", smoke_test = "true")
    assert.eq((run.error.kind, run.stdout, image_now()), ("conflict", "", "web:3"))

def test_so_is_one_during_the_smoke_test():
    someone_else_deploys("30s")
    run = deploy("web:2", smoke_test = "sleep 50")
    assert.eq((run.exit_code != 0, "runs web:2" in run.stdout, image_now()), (True, False, "web:3"))
