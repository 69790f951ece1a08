def collect():
    sim.pod("web-0")
    sim.pod("db-0", command = "echo disk full; exit 3")
    sleep("1m")
    folder = sim.folder()
    return sim.run("incident_bundle.star", folder = folder), folder + "/default/"

def test_only_the_unhealthy_are_saved():
    run, saved = collect()
    assert.eq((run.exit_code, fs.glob(saved + "*")), (0, [saved + "pod-db-0"]))
    assert.contains(fs.read(saved + "pod-db-0/main.previous.log"), "disk full")

def test_a_gap_is_a_failure_and_the_rest_is_saved():
    sim.refuse("pods/log")
    run, saved = collect()
    assert.eq((run.exit_code, fs.exists(saved + "pod-db-0/object.yaml")), (1, True))
    assert.contains(run.stderr, "main.previous.log is missing")
