def restart():
    sim.add("""
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: web}]}
""")
    return sim.run("rolling_restart.star", target = "deploy/web")

def names():
    return [p.name for p in pod.list()]

def test_every_pod_is_replaced():
    sim.http(8080, "/healthz")
    assert.eq((restart().exit_code, names()), (0, ["web-3", "web-4", "web-5"]))

def test_it_stops_at_the_first_failure():
    sim.http(8080, "/healthz")
    sim.http(8080, "/healthz", status = 500, pod = "web-4")
    run = restart()
    assert.contains(run.error.message, "web-4 is not healthy")
    assert.eq((run.exit_code, names()), (1, ["web-2", "web-3", "web-4"]))

def test_a_slow_start_is_no_failure():
    sim.http(8080, "/healthz", after = "6s")
    run = restart()
    assert.eq(run.exit_code, 0)
    assert.contains(run.stderr, "nothing listens there")
