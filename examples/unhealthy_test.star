def test_a_healthy_namespace_passes():
    sim.pod("web-0")
    run = sim.run("unhealthy.star")
    assert.eq((run.exit_code, run.stdout), (0, ""))

def test_a_pod_that_runs_out_of_memory_is_explained():
    sim.pod("web-0")
    sim.pod("web-1")
    sim.crash("web-1", reason = "OOMKilled")
    run = sim.run("unhealthy.star")
    assert.eq((run.exit_code, [p.name for p in run.value]), (1, ["web-1"]))
    assert.matches(run.stdout, "web-1 +0/1 +OOMKilled")

def test_young_pods_get_their_time():
    sim.pod("web-0", ready = False)
    assert.eq(sim.run("unhealthy.star", older_than = "5m").exit_code, 0)
    sleep("6m")
    assert.eq(sim.run("unhealthy.star", older_than = "5m").exit_code, 1)

def test_being_forbidden_to_look_is_not_health():
    sim.refuse("pods", verb = "list")
    run = sim.run("unhealthy.star")
    assert.eq((run.exit_code, run.error.kind), (1, "forbidden"))
