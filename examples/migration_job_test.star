def migrate(script, **args):
    sim.program("migrate", script)
    return sim.run("migration_job.star", image = "shop/db", version = "42", command = "migrate up 42", **args)

def test_the_log_and_the_code_are_the_jobs():
    for _ in range(2):
        run = migrate("echo step 1; sleep 60; echo no such table; exit 3")
        assert.eq((run.exit_code, run.stdout, len(pod.list())), (3, "step 1\nno such table\n", 1))

def test_the_log_comes_before_the_end():
    run = migrate("echo step 1; sleep 600", timeout = "1m")
    assert.eq((run.exit_code, run.stdout), (124, "step 1\n"))

def test_an_outage_loses_nothing():
    sim.refuse(kind = "unavailable", duration = "2m", after = "30s")
    sim.expire_watches(after = "31s")
    run = migrate("echo step 1; sleep 60; echo done")
    assert.eq((run.exit_code, run.stdout), (0, "step 1\ndone\n"))
