def three_web_pods():
    for name in ("web-0", "web-1", "web-2"):
        sim.pod(name, {"app": "web"})
    sim.program("cachectl", stdout = "flushed\n")

def flush(**args):
    run = sim.run("run_everywhere.star", selector = "app=web", command = "cachectl flush", **args)
    return run.exit_code, [row["outcome"] for row in run.value]

def test_every_pod_runs_it_once():
    three_web_pods()
    sim.pod("db-0", {"app": "db"})
    assert.eq(flush(), (0, ["ok", "ok", "ok"]))
    assert.eq([c.pod for c in sim.commands()], ["web-0", "web-1", "web-2"])

def test_one_failure_does_not_stop_the_others():
    three_web_pods()
    sim.program("cachectl", stderr = "cache is locked\n", exit_code = 3, pod = "web-1")
    assert.eq(flush(), (1, ["ok", "exit", "ok"]))

def test_a_cut_connection_is_no_success():
    three_web_pods()
    sim.cut_exec("web-2")
    assert.eq(flush(), (1, ["ok", "ok", "lost"]))

def test_a_command_that_hangs_times_out():
    three_web_pods()
    sim.program("cachectl", duration = "1h", pod = "web-0")
    assert.eq(flush(timeout = "10m"), (1, ["timeout", "ok", "ok"]))

def test_a_pod_that_is_not_ready_is_left_alone():
    three_web_pods()
    sim.set_ready("web-1", False)
    assert.eq(flush(), (1, ["ok", "skipped", "ok"]))
    assert.eq(sim.commands("web-1"), [])

def test_no_pods_is_an_error():
    assert.eq(sim.run("run_everywhere.star", selector = "app=web", command = "true").error.kind, "not_found")
