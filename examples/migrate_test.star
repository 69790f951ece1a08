def migrate(**args):
    return sim.run("migrate.star", target = "db-0", version = "42", command = "migrate up 42", **args)

def database(script = "echo begun; sleep 600; echo done"):
    sim.pod("db-0")
    sim.program("migrate", script)

def test_cuts_lose_nothing():
    database()
    sim.cut_exec(at = "1m", times = 5)
    run = migrate()
    assert.eq((run.exit_code, run.stdout, len(sim.commands())), (0, "begun\ndone\n", 1))
    assert.contains(run.stderr, "is connected again")

def test_after_a_long_outage_a_second_run_joins_the_first():
    database()
    sim.cut_exec(at = "1m", times = 2)
    sim.refuse(kind = "unavailable", duration = "7m", after = "30s")
    first = migrate()
    assert.eq((first.error.kind, first.stdout), ("lost", "begun\n"))
    assert.contains(first.error.hint, '"migrate-42"')
    second = migrate()
    assert.eq((second.exit_code, second.stdout, len(sim.commands())), (0, "begun\ndone\n", 1))

def test_a_crash_is_said_at_once_and_nothing_runs_again():
    database()
    sim.crash("db-0", after = "1m")
    began = time.now()
    assert.eq((migrate().error.kind, len(sim.commands())), ("lost", 1))
    assert.true(time.now() - began < duration("65s"))

def test_a_failure_is_repeated_only_on_request():
    database("exit 3")
    assert.eq([migrate().exit_code, migrate().exit_code, len(sim.commands())], [3, 3, 1])
    sim.program("migrate", stdout = "done\n")
    assert.eq([migrate(retry = True).exit_code, migrate(retry = True).exit_code, len(sim.commands())], [0, 0, 2])
