def shop(migration = "echo new >/tmp/rows"):
    """Returns the file for the backup."""
    sim.add("""
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: web}]}
""")
    sim.pod("db-0")
    sim.file("db-0", "/tmp/rows", "old\n")
    sim.program("pg_dump", "sleep 5; cat /tmp/rows")
    sim.program("migrate", migration + "; sleep 5")
    sim.after_failure(lambda: replicas() == 2)
    return sim.folder() + "/before.sql"

def replicas():
    return k8s.get("deploy/web").spec.replicas

def commands():
    return [c.text for c in sim.commands()]

def test_each_step_runs_once():
    file = shop()
    run = sim.run("maintain.star", file = file)
    assert.eq((run.exit_code, replicas(), fs.read(file), commands()), (0, 2, "old\n", ["pg_dump shop", "migrate"]))

def test_a_failed_migration_starts_the_app_again_and_keeps_the_backup():
    file = shop("exit 3")
    assert.eq(sim.run("maintain.star", file = file).exit_code, 3)
    assert.eq((sim.run("maintain.star", file = file).error.kind, replicas(), fs.read(file)), ("conflict", 2, "old\n"))

def test_a_killed_run_goes_on_once_a_person_has_decided():
    file = shop()
    sim.kill("migrate")
    sim.run("maintain.star", file = file)
    assert.eq((sim.resume("maintain.star", file = file).error.kind, replicas()), ("lost", 0))
    sim.skip("migrate")
    run = sim.resume("maintain.star", file = file)
    assert.eq((run.exit_code, replicas(), fs.read(file), commands()), (0, 2, "old\n", ["pg_dump shop", "migrate"]))

def test_or_it_is_rolled_back():
    file = shop()
    sim.kill("pg_dump")
    sim.run("maintain.star", file = file)
    assert.eq((sim.roll_back("maintain.star", file = file).exit_code, replicas(), commands()), (0, 2, ["pg_dump shop"]))
